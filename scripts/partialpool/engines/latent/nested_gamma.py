"""Events in counties within regions: Gamma rates around each region's, whose log is normal."""

import math
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.engines.approximation import approximate
from partialpool.engines.base import coefficient_names
from partialpool.engines.events import EventCounts, coefficients_of, draw_events
from partialpool.engines.latent.core import Natural, NestedEffects, softplus_sums
from partialpool.engines.protocol import Effects, State
from partialpool.integrate.conditionals import Conditional, Gamma
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Compound
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.priors.defaults import LINK_SCALE_PRIOR, intercept_sd
from partialpool.model.priors.grammar import Prior
from partialpool.ragged import sets_of
from partialpool.special import bounded_exp


class NestedGamma(NestedEffects):
    def __init__(self, data: Design, model: Model) -> None:
        assert data.parent is not None
        self.counts = counts = EventCounts(data)
        mu = Prior("normal", (counts.log_pooled_rate, intercept_sd(data)))
        super().__init__(data, model, {"mu": mu, "tau": LINK_SCALE_PRIOR} | counts.shared_priors)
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
        self.summed_sets = sets_of(self.region[counts.summed])
        self.region_events = sum_by(self.region, counts.events, self.latent_count)

    def _dispersion(self, scales: State) -> Floats:
        return 1 / scales["shape"]

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        sets, shape = self.summed_sets.select(regions), at.scales["shape"][:, None]
        counts, totals = self.counts, self.region_events[regions]
        exposure = counts.adjusted_exposure(at.fixed[:, 1:], counts.summed[sets.items])
        odds = bounded_exp(at.fixed[:, :1]) * exposure / shape
        repeats, events = counts.summed_repeats[sets.items], counts.summed_events[sets.items]

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            sums = softplus_sums(sets, odds[nodes], shape[nodes] * repeats + events, effects)
            return totals * np.minimum(effects, 300) - sums

        return likelihood, len(events)

    def _effect_free(self, at: Natural) -> Floats:
        return at.fixed @ self.counts.event_weighted + self.counts.rising_excess(at.scales["shape"])

    def _evidence(self, coefficients: Floats, cell: Ints) -> tuple[Floats, Floats]:
        exposure = self.counts.adjusted_exposure(coefficients, np.maximum(cell, 0))
        return self.counts.events[cell] * (cell >= 0), exposure * (cell >= 0)

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at, (region, cell) = self.natural(nodes), self.region_and_cell(units)
        grid = self.effect_grid(at, region)
        events, exposure = self._evidence(at.fixed[:, 1:], cell)
        shape = np.where(cell < 0, self._CERTAIN, at.scales["shape"][:, None])[..., None]
        rate = shape / self._unlink(at.fixed[:, :1, None] + grid.effects) + exposure[..., None]
        updated = np.broadcast_to(shape + events[:, None], rate.shape)
        return {"theta": Compound(grid, Gamma(updated, rate))}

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

    def _unlink(self, level: Floats) -> Floats:
        return bounded_exp(level)

    def _draw_cells(
        self, state: State, level: Floats, cell: Ints, rng: np.random.Generator
    ) -> Floats:
        events, exposure = self._evidence(coefficients_of(state, self.data), cell)
        shape = state["shape"][:, None]
        return Gamma(shape + events, shape / self._unlink(level) + exposure).draw(rng)

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        return draw_events(state, effects["theta"][:, len(rows.parent_labels) :], rows, rng)


build = NestedGamma
