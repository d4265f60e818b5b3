"""Measurements around a normal effect per group: raw rows, or estimates with standard errors."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.dataset import Cases, Dataset
from partialpool.families.base import coefficient_names, stacked
from partialpool.families.condensing import on_log_scale
from partialpool.families.gaussian import LinearGaussian, Update
from partialpool.families.protocol import Effects, State, Term
from partialpool.hierarchy import ModelSpec


class VaryingLevel(LinearGaussian):
    """One effect per group, so V = σ² + nτ², with n the group's total precision."""

    design_tolerance = 1e-13

    def __init__(self, data: Dataset, spec: ModelSpec, term: str, mean: str, scale: str) -> None:
        self.terms = (Term(term, "real", scale),)
        super().__init__(data, spec, [mean], [scale], None)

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

    def draw_unseen(self, state: State, rows: Dataset, rng: np.random.Generator) -> Effects:
        explained = stacked(state, coefficient_names(rows)) @ self._included(rows).T
        deviation = state[self.scale_names[0]][:, None] * rng.standard_normal(explained.shape)
        return {self.terms[0].name: state[self.mean_names[0]][:, None] + explained + deviation}


class NormalMeans(VaryingLevel):
    """`theta` includes the effect of covariates that describe the group as a whole."""

    def __init__(self, data: Dataset, spec: ModelSpec) -> None:
        super().__init__(data, spec, "theta", "mu", "tau")

    def _included(self, rows: Dataset) -> Floats:
        included = super()._included(rows)
        included[rows.group] = rows.design() * self.projection.group_level
        return included

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        effects = super().draw_cases(state, cases, rng)
        seen = cases.known_group >= 0
        moved = self._included(cases.rows)[seen] - self.included[cases.known_group[seen]]
        effects["theta"][:, seen] += stacked(state, coefficient_names(self.data)) @ moved.T
        return effects


build = NormalMeans
