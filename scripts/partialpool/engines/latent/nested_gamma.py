"""Events in counties within regions: Gamma rates around each region's, whose log is normal."""

import math
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.engines.approximation import approximate
from partialpool.engines.events import EventCounts
from partialpool.engines.latent.core import Natural
from partialpool.engines.latent.nested import NestedEffects
from partialpool.integrate.conditionals import Conditional, Gamma
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Compound
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State, coefficient_names, coefficients_of
from partialpool.model.priors.defaults import count_priors
from partialpool.model.standardising import RateStandard
from partialpool.ragged import sets_of
from partialpool.special import bounded_exp


class NestedGamma(NestedEffects):
    standard: RateStandard

    def __init__(self, data: Design, model: Model) -> None:
        assert data.parent is not None
        self.counts = counts = EventCounts(data)
        super().__init__(data, model, count_priors(data, model))
        rough = approximate(
            counts.working,
            counts.log_pooled_rate,
            counts.design,
            self.proper_priors(["mu", *coefficient_names(data)]),
            data.parent,
            dispersed=True,
            regional=True,
        )
        typical = {"shape": 1 / rough.dispersion, "tau": math.sqrt(rough.variance)}
        self._arrange(rough, typical, len(counts.summed) + counts.summed_rows // 13)
        self.standard = RateStandard(model, counts.rows, rough.of_coefficients)
        self.summed_sets = sets_of(self.region[counts.summed])
        self.region_events = sum_by(self.region, counts.events, self.latent_count)

    def _dispersion(self, scales: State) -> Floats:
        return 1 / scales["shape"]

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        sets = self.summed_sets.select(regions)
        return self.counts.log_kernel(sets, at.scales["shape"], at.fixed), len(sets.items)

    def _effect_free(self, at: Natural) -> Floats:
        return self.counts.effect_free(at.scales["shape"], at.fixed)

    def _own_data(self, coefficients: Floats, cell: Ints) -> tuple[Floats, Floats]:
        exposure = self.counts.adjusted_exposure(coefficients, np.maximum(cell, 0))
        return self.counts.events[cell] * (cell >= 0), exposure * (cell >= 0)

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at, (region, cell) = self.natural(nodes), self.region_and_cell(units)
        grid = self.effect_grid(at, region)
        events, exposure = self._own_data(at.fixed[:, 1:], cell)
        shape = np.where(cell < 0, self._CERTAIN, at.scales["shape"][:, None])[..., None]
        rate = shape / bounded_exp(at.fixed[:, :1, None] + grid.effects) + exposure[..., None]
        updated = np.broadcast_to(shape + events[:, None], rate.shape)
        factors = self.standard.factors(at.fixed[:, 1:], self.standard.traits.take(units))
        return {"theta": Compound(grid, Gamma(updated, rate).times(factors[..., None]))}

    def unit_statistics(self) -> Floats:
        apart = np.append(np.zeros(self.latent_count), self.counts.distinguishing())
        return np.column_stack([self._statistics(self.counts.events, self.counts.exposure), apart])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        return {
            **super().stan_data(spot),
            **self.counts.for_stan(self._cells_among(spot)),
            "cell_region": self.region[self.counts.summed] + 1,
            "region_events": self.region_events,
        }

    def _cells(self, state: State, level: Floats, cell: Ints) -> Gamma:
        events, exposure = self._own_data(coefficients_of(state, self.data), cell)
        shape = state["shape"][:, None]
        return Gamma(shape + events, shape / bounded_exp(level) + exposure)


build = NestedGamma
