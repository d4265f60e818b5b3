"""Measurements around a normal effect per group: raw rows, or estimates with standard errors."""

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.gaussian.core import LinearGaussian, Update
from partialpool.integrate.condensing import on_log_scale
from partialpool.model.draws import State


class VaryingLevel(LinearGaussian):
    """One effect per group, so V = σ² + nτ², with n the group's total precision."""

    design_tolerance = 1e-13

    def determinant_features(self, triangle: Floats) -> Floats:
        return np.column_stack([np.ones(len(triangle)), triangle[:, 0, 0] ** 2])

    def design_places(self, triangle: Floats) -> Floats:
        return on_log_scale(triangle[:, 0] ** 2)

    def adjugate_pairs(
        self, triangle: Floats, between: Floats
    ) -> list[list[tuple[Floats, Floats]]]:
        return [[(between[:, 0], between[:, 0])]]

    def scale_products(self, scales: State) -> tuple[Floats, Floats]:
        variances = np.column_stack([self.sigma(scales), scales[self.scale_names[0]]]) ** 2
        return variances, np.ones((len(variances), 1))

    def update(self, scales: State, units: Ints) -> Update:
        sigma, tau = self.sigma(scales)[:, None], scales[self.scale_names[0]][:, None]
        root = self.projection.triangle[units, 0, 0]
        share = tau**2 / (sigma**2 + (tau * root) ** 2)
        return Update([[share * root]], [[sigma * np.sqrt(share)]])


build = VaryingLevel
