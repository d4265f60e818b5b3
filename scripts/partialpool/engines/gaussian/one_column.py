"""Measurements around a normal effect per group: raw rows, or estimates with standard errors."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.base import coefficient_names, stacked
from partialpool.engines.gaussian.core import LinearGaussian, Update
from partialpool.engines.protocol import Effects, State
from partialpool.integrate.condensing import on_log_scale
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design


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

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        return super().stan_data(spot) | {"spot_loading": self.loadings(spot)[0]}

    def draw_unseen(self, state: State, rows: Design, rng: np.random.Generator) -> Effects:
        explained = stacked(state, coefficient_names(rows)) @ self._included(rows).T
        deviation = state[self.scale_names[0]][:, None] * rng.standard_normal(explained.shape)
        return {
            self.model.estimands[0].name: state[self.mean_names[0]][:, None] + explained + deviation
        }


class NormalMeans(VaryingLevel):
    """`theta` includes the effect of covariates that describe the group as a whole."""

    def _included(self, rows: Design) -> Floats:
        included = super()._included(rows)
        included[rows.group] = rows.covariate_matrix() * self.projection.group_level
        return included

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        effects = super().draw_cases(state, cases, rng)
        seen = cases.known_group >= 0
        moved = self._included(cases.rows)[seen] - self.included[cases.known_group[seen]]
        effects["theta"][:, seen] += stacked(state, coefficient_names(self.data)) @ moved.T
        return effects


def build(data: Design, model: Model) -> VaryingLevel:
    return (VaryingLevel if model.by_coefficient else NormalMeans)(data, model)
