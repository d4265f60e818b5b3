"""Binary outcomes adjusted for case mix, with a normal effect per group on the log odds."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import LARGEST_STAN_INTEGER, Floats, Ints, sum_by
from partialpool.engines.approximation import Approximation, approximate
from partialpool.engines.count_rows import CountRows
from partialpool.engines.kernels import binomial
from partialpool.engines.latent.core import LatentEffects, Natural
from partialpool.engines.series import NO_SERIES, Series, sum_rows
from partialpool.errors import UserError
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Gridded
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import LATENT, Effects, State, coefficient_names
from partialpool.model.likelihoods.binomial import LIKELIHOOD
from partialpool.model.priors.defaults import (
    count_priors,
)
from partialpool.model.priors.density import for_stan, positive_log_density
from partialpool.model.standardising import RiskStandard
from partialpool.ragged import merge_equal_rows
from partialpool.special import bounded_exp

_HARD_PULL = 5.0  # on the log prior, over a factor of 1.5 to either side


class Logistic(LatentEffects):
    standard: RiskStandard
    draw_block = 2_000_000  # every call builds each draw's curve from effect to rate

    def __init__(self, data: Design, model: Model) -> None:
        merged = merge_equal_rows(data)
        # Stan is about twice as fast on rows of one trial, which outweighs merging a few.
        if merged.row_count > data.row_count / 2 and (data.size == 1).all():
            merged = data.take(np.argsort(data.group, kind="stable"))
        self.rows = rows = merged
        if rows.size.max() > LARGEST_STAN_INTEGER:
            raise UserError(
                f"A logistic model takes at most {LARGEST_STAN_INTEGER:,} like trials in a group."
            )
        design = np.column_stack([np.ones(rows.row_count), rows.covariate_matrix()])
        offset = np.zeros(rows.row_count) if rows.offset is None else rows.offset
        self.glm = CountRows(LIKELIHOOD, rows.group, rows.outcome, rows.size, design, offset)
        self.successes, self.trials = (
            sum_by(rows.group, v, data.group_count) for v in (rows.outcome, rows.size)
        )
        super().__init__(data, model, count_priors(data, model))
        logit = self.default_priors["mu"].arguments[0]
        rough = approximate(
            self.glm.working,
            logit,
            design[:, 1:],
            self.proper_priors(["mu", *coefficient_names(data)]),
            np.arange(data.group_count),
            dispersed=False,
            regional=True,
        )
        self.series = series = self._series(rough)
        # The rest of the engine reads only the rows that the series leaves.
        self.visited = own = (
            self.glm.take(np.flatnonzero(~series.is_summed)) if series else self.glm
        )
        terms = len(own.group) + (series.cost if series else 0)
        self._arrange(rough, {"tau": math.sqrt(rough.variance)}, terms)
        self.standard = RiskStandard(model, rows, rough.of_coefficients)
        self._own_successes = own.sets.total(own.outcome)
        self._success_weighted = own.outcome @ own.design

    def _series(self, rough: Approximation) -> Series | None:
        """The rough fit ignores tau's prior, so it is no centre if that prior pulls hard."""
        prior, taus = self.priors["tau"], np.sqrt(rough.variance) * 1.5 ** np.arange(-1, 2)
        is_inside = prior.bounds[0] < taus[1] < prior.bounds[1]
        if not is_inside or np.ptp(positive_log_density(prior, taus)) > _HARD_PULL:
            return None
        glm, scales = self.glm, np.array([[0], [rough.variance]])
        at = rough.locate(scales[0], scales[1], np.zeros((1, len(rough.origin))))
        fit, counts = (at.fixed[0], at.effect_mean[0]), (glm.outcome, glm.size)
        return sum_rows(LIKELIHOOD, glm.group, counts, glm.design, glm.offset, fit)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        rows, sets, series = self.visited, self.visited.sets, self.series
        if len(regions) < self.latent_count:
            sets = sets.select(regions)
            rows = rows.take(sets.items)
        weights = None if (rows.size == 1).all() else rows.size
        summed = series.groups if series else regions[:0]
        _, here, chosen = np.intersect1d(regions, summed, assume_unique=True, return_indices=True)

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            odds = bounded_exp(rows.linear(at.fixed[nodes]))
            found = binomial(sets, self._own_successes[regions], weights, odds, effects)
            if series:
                found[..., here] += series.of_groups(at.fixed[nodes], effects[..., here], chosen)
            return found

        return likelihood, len(rows.size) + len(here)

    def _effect_free(self, at: Natural) -> Floats:
        of_summed = self.series.of_all(at.fixed) if self.series else 0
        return np.asarray(at.fixed @ self._success_weighted + of_summed)

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at = self.natural(nodes)
        grid = self.effect_grid(at, units)
        state = dict(zip(self.fixed_names, at.fixed.T, strict=True))
        logits = self.standard.logits(state, grid.effects, self.standard.traits.take(units))
        return {
            "effect": Gridded(grid, grid.effects, "real"),
            "theta": Gridded(grid, logits, "probability"),
        }

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        return self._log_density_of_latent(nodes, effects["effect"])

    def unit_statistics(self) -> Floats:
        apart = np.arange(self.latent_count) * (
            self.glm.design[:, 1:].any() or self.glm.offset.any()
        )
        return np.column_stack([self.trials, (self.successes + 0.5) / (self.trials + 1), apart])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        rows, has_offset = self.visited, self.rows.offset is not None
        # To the fixed effects, the groups' effects are overdispersion, and like groups can merge.
        rough, groups = self.approximation, self.approximation.working
        working = replace(groups, inflation=groups.information)
        classes = replace(rough, working=working, dispersion=rough.variance, variance=0.0).merged()
        return classes.for_stan(self.fixed_priors) | {
            "groups": self.latent_count,
            "group_information": groups.information,
            "group_working": groups.rows,
            "N": len(rows.group),
            "group": rows.group + 1,
            "successes": rows.outcome.astype(np.int64),
            "trials": rows.size.astype(np.int64),
            "has_offset": int(has_offset),
            "covariates": np.column_stack([rows.design[:, 1:], *[rows.offset] * has_offset]),
            **(self.series.for_stan() if self.series else NO_SERIES),
            "tau_prior": for_stan(self.priors["tau"]),
            "log_typical_tau": self.log_typical[0],
            "spots": len(spot),
            "spot_group": spot + 1,
        }

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        return {"effect": state[LATENT][:, units]}


build = Logistic
