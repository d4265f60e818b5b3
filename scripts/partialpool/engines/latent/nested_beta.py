"""Successes in centres within regions: Beta rates around each region's, whose logit is normal."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, log_expit

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.engines.approximation import Working, approximate
from partialpool.engines.conjugate.beta_rates import draw_successes
from partialpool.engines.latent.core import Natural, NestedEffects
from partialpool.engines.protocol import Effects, State
from partialpool.integrate.condensing import condense, on_log_scale
from partialpool.integrate.conditionals import Beta, Conditional
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Compound
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.priors.defaults import LINK_SCALE_PRIOR, LINK_SD, concentration_prior
from partialpool.model.priors.grammar import Prior
from partialpool.ragged import sets_of, tally
from partialpool.special import log_rising_excess

_PLAIN_UP_TO = 1e6  # concentration up to which differences of gammaln keep nine decimals


class _Side:
    """Counts of successes, or of failures, that stand for all those within each region."""

    def __init__(self, region: Ints, counts: Floats) -> None:
        # Counts of 0 and 1 have no excess. One such entry stays, so that no region is empty.
        first, kind = distinct_rows(region, np.maximum(counts, 1))
        region_of, count = region[first], np.maximum(counts[first], 1)
        places = on_log_scale(count * (count > 1))[:, None]
        kept, self.repeats = condense(places, np.bincount(kind), apart=region_of)
        self.region, self.count = region_of[kept], count[kept]
        self.sets = sets_of(self.region)
        self.totals = sum_by(region, counts, len(self.sets.lengths))

    def log_likelihood(self, regions: Ints, concentration: Floats, log_share: Floats) -> Floats:
        sets = self.sets.select(regions)
        count, repeats = self.count[sets.items], self.repeats[sets.items]
        log_shape = np.maximum(np.log(concentration)[:, None, None] + log_share, -700)
        shape, plain = np.exp(log_shape), concentration < _PLAIN_UP_TO
        excess = np.empty_like(shape)
        excess[plain] = (
            sets.total(gammaln(sets.spread(shape[plain]) + count) * repeats)
            - sets.total(repeats) * gammaln(shape[plain])
            - sets.total(repeats * count) * log_shape[plain]
        )
        excess[~plain] = sets.total(log_rising_excess(sets.spread(shape[~plain]), count) * repeats)
        return excess + self.totals[regions] * log_share


class NestedBeta(NestedEffects):
    def __init__(self, data: Design, model: Model) -> None:
        assert data.parent is not None
        self.successes = sum_by(data.group, data.outcome, data.group_count)
        self.trials = sum_by(data.group, data.size, data.group_count)
        self.failures = self.trials - self.successes
        logit = math.log((self.successes.sum() + 0.5) / (self.failures.sum() + 0.5))
        defaults = {
            "mu": Prior("normal", (logit, LINK_SD)),
            "tau": LINK_SCALE_PRIOR,
            "concentration": concentration_prior(self.successes, self.trials),
        }
        super().__init__(data, model, defaults)
        self.sides = [_Side(data.parent, counts) for counts in (self.successes, self.failures)]
        self.sizes = tally(self.trials)
        design, priors = np.empty((1, 0)), self.proper_priors(["mu"])
        rough = approximate(
            self._working, logit, design, priors, data.parent, dispersed=True, regional=True
        )
        typical = {
            "concentration": max(1 / rough.dispersion - 1, 1),
            "tau": math.sqrt(rough.variance),
        }
        self._arrange(rough, typical, 4 * sum(len(side.count) for side in self.sides))

    def _working(self, fixed: Floats, effects: Floats) -> Working:
        rate = expit(fixed[0] + effects)
        information = self.trials * rate * expit(-fixed[0] - effects)
        response = effects + (self.successes - self.trials * rate) / (information + 1e-12)
        rows = np.column_stack([np.ones(len(rate)), response])
        return Working(information, np.maximum(self.trials - 1, 0), rows, np.zeros((2, 2)))

    def _dispersion(self, scales: State) -> Floats:
        return 1 / (scales["concentration"] + 1)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            logit, concentration = (
                at.fixed[nodes, :1, None] + effects,
                at.scales["concentration"][nodes],
            )
            log_rate = log_expit(logit)
            successes = self.sides[0].log_likelihood(regions, concentration, log_rate)
            return successes + self.sides[1].log_likelihood(
                regions, concentration, log_rate - logit
            )

        return likelihood, int(self.sides[1].sets.lengths[regions].sum())

    def _effect_free(self, at: Natural) -> Floats:
        return (
            -log_rising_excess(at.scales["concentration"][:, None], self.sizes[0]) @ self.sizes[1]
        )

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
            [s.region + 1 + k * self.latent_count for k, s in enumerate(self.sides)]
        )
        count = np.concatenate([s.count for s in self.sides])
        cells = self._cells_among(spot)
        return super().stan_data(spot) | {
            "spot_cells": len(cells),
            "successes": self.successes[cells],
            "trials": self.trials[cells],
            "totals": np.concatenate([s.totals for s in self.sides]),
            "terms": int((count > 1).sum()),
            "side": side[count > 1],
            "count": count[count > 1],
            "repeats": np.concatenate([s.repeats for s in self.sides])[count > 1],
            "sizes": len(self.sizes[0]),
            "size_count": self.sizes[0],
            "size_repeats": self.sizes[1],
        }

    def _unlink(self, level: Floats) -> Floats:
        return np.asarray(expit(level))

    def _draw_cells(
        self, state: State, level: Floats, cell: Ints, rng: np.random.Generator
    ) -> Floats:
        return self._updated(state["concentration"][:, None], level, cell).draw(rng)

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        return draw_successes(
            rows.size, effects["theta"][:, len(rows.parent_labels) + rows.group], rng
        )


build = NestedBeta
