"""Successes in centres within regions: Beta rates around each region's, whose logit is normal."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.engines.approximation import Working, approximate
from partialpool.engines.kernels import Tallies, Tally, beta_binomial
from partialpool.engines.latent.core import Natural
from partialpool.engines.latent.nested import NestedEffects
from partialpool.integrate.conditionals import Beta, Conditional
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Compound
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.priors.defaults import (
    count_priors,
)
from partialpool.model.standardising import RateStandard


class NestedBeta(NestedEffects):
    def __init__(self, data: Design, model: Model) -> None:
        assert data.parent is not None
        self.successes = sum_by(data.group, data.outcome, data.group_count)
        self.trials = sum_by(data.group, data.size, data.group_count)
        self.failures = self.trials - self.successes
        logit = math.log((self.successes.sum() + 0.5) / (self.failures.sum() + 0.5))
        super().__init__(data, model, count_priors(data, model))
        self.sides = [
            Tallies.by_set(data.parent, counts) for counts in (self.successes, self.failures)
        ]
        self.standard = RateStandard(model, data)
        self.sizes = Tally(self.trials)
        design, priors = np.empty((1, 0)), self.proper_priors(["mu"])
        rough = approximate(
            self._working, logit, design, priors, data.parent, dispersed=True, regional=True
        )
        typical = {
            "concentration": max(1 / rough.dispersion - 1, 1),
            "tau": math.sqrt(rough.variance),
        }
        self._arrange(rough, typical, 4 * sum(len(side.values) for side in self.sides))

    def _working(self, fixed: Floats, effects: Floats) -> Working:
        rate = expit(fixed[0] + effects)
        information = self.trials * rate * expit(-fixed[0] - effects)
        response = effects + (self.successes - self.trials * rate) / (information + 1e-12)
        rows = np.column_stack([np.ones(len(rate)), response])
        return Working(information, np.maximum(self.trials - 1, 0), rows, np.zeros((2, 2)))

    def _dispersion(self, scales: State) -> Floats:
        return 1 / (scales["concentration"] + 1)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        successes, failures = (side.select(regions) for side in self.sides)
        concentration = at.scales["concentration"][:, None, None]

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            level = at.fixed[nodes, :1, None] + effects
            return beta_binomial(concentration[nodes], level, successes, failures)

        return likelihood, len(failures.values)

    def _effect_free(self, at: Natural) -> Floats:
        return -self.sizes.excess(at.scales["concentration"])

    def _updated(self, concentration: Floats, level: Floats, cell: Ints) -> Beta:
        """`cell` indexes the counts so that they broadcast with the other two."""
        return Beta(
            np.maximum(concentration * expit(level), 1e-300) + self.successes[cell] * (cell >= 0),
            np.maximum(concentration * expit(-level), 1e-300) + self.failures[cell] * (cell >= 0),
        )

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at, (region, cell) = self.natural(nodes), self.region_and_cell(units)
        grid = self.effect_grid(at, region)
        concentration = np.where(cell < 0, self._CERTAIN, at.scales["concentration"][:, None])
        level = at.fixed[:, :1, None] + grid.effects
        return {
            "theta": Compound(grid, self._updated(concentration[..., None], level, cell[:, None]))
        }

    def unit_statistics(self) -> Floats:
        return self._statistics(self.successes, self.trials)

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        side = np.concatenate(
            [
                np.arange(self.latent_count).repeat(s.sets.lengths) + 1 + k * self.latent_count
                for k, s in enumerate(self.sides)
            ]
        )
        count = np.concatenate([s.values for s in self.sides])
        cells = self._cells_among(spot)
        return super().stan_data(spot) | {
            "spot_cells": len(cells),
            "successes": self.successes[cells],
            "trials": self.trials[cells],
            "totals": np.concatenate([s.total for s in self.sides]),
            "terms": int((count > 1).sum()),
            "side": side[count > 1],
            "count": count[count > 1],
            "repeats": np.concatenate([s.repeats for s in self.sides])[count > 1],
            "sizes": len(self.sizes.values),
            "size_count": self.sizes.values,
            "size_repeats": self.sizes.repeats,
        }

    def _cells(self, state: State, level: Floats, cell: Ints) -> Beta:
        return self._updated(state["concentration"][:, None], level, cell)


build = NestedBeta
