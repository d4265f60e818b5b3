"""Binary outcomes adjusted for case mix, with a normal effect per group on the log odds."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import LARGEST_STAN_INTEGER, Floats, Ints, sum_by
from partialpool.engines.approximation import approximate
from partialpool.engines.count_rows import CountRows
from partialpool.engines.kernels import binomial
from partialpool.engines.latent.core import LatentEffects, Natural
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
from partialpool.model.priors.density import for_stan
from partialpool.model.standardising import RiskStandard
from partialpool.ragged import merge_equal_rows, sets_of
from partialpool.special import bounded_exp


def _full_design(rows: Design) -> Floats:
    """A column of ones, the covariates, and the offset, whose coefficient is 1."""
    offset = np.zeros(rows.row_count) if rows.offset is None else rows.offset
    return np.column_stack([np.ones(rows.row_count), rows.covariate_matrix(), offset])


def _with_offset(fixed: Floats) -> Floats:
    return np.column_stack([fixed, np.ones(len(fixed))])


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
        self.design, self.sets = _full_design(rows), sets_of(rows.group)
        columns = self.design[:, :-1], self.design[:, -1]
        self.glm = CountRows(LIKELIHOOD, rows.group, rows.outcome, rows.size, *columns)
        self.successes, self.trials = (
            sum_by(rows.group, v, data.group_count) for v in (rows.outcome, rows.size)
        )
        super().__init__(data, model, count_priors(data, model))
        logit = self.default_priors["mu"].arguments[0]
        rough = approximate(
            self.glm.working,
            logit,
            self.design[:, 1:-1],
            self.proper_priors(["mu", *coefficient_names(data)]),
            np.arange(data.group_count),
            dispersed=False,
            regional=True,
        )
        self._arrange(rough, {"tau": math.sqrt(rough.variance)}, rows.row_count)
        self.success_weighted = rows.outcome @ self.design[:, :-1]
        self.standard = RiskStandard(model, rows, rough.of_coefficients)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        everyone = len(regions) == self.latent_count
        sets = self.sets if everyone else self.sets.select(regions)
        design, trials = (
            (self.design, self.rows.size)
            if everyone
            else (self.design[sets.items], self.rows.size[sets.items])
        )
        weights = None if (trials == 1).all() else trials

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            odds = bounded_exp(_with_offset(at.fixed[nodes]) @ design.T)
            return binomial(sets, self.successes[regions], weights, odds, effects)

        return likelihood, len(trials)

    def _effect_free(self, at: Natural) -> Floats:
        return np.asarray(at.fixed @ self.success_weighted)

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
        apart = np.arange(self.latent_count) * bool(self.design[:, 1:].any())
        return np.column_stack([self.trials, (self.successes + 0.5) / (self.trials + 1), apart])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        rows, has_offset = self.rows, self.rows.offset is not None
        # To the fixed effects, the groups' effects are overdispersion, and like groups can merge.
        rough, groups = self.approximation, self.approximation.working
        working = replace(groups, inflation=groups.information)
        classes = replace(rough, working=working, dispersion=rough.variance, variance=0.0).merged()
        return classes.for_stan(self.fixed_priors) | {
            "groups": self.latent_count,
            "group_information": groups.information,
            "group_working": groups.rows,
            "N": rows.row_count,
            "group": rows.group + 1,
            "successes": rows.outcome.astype(np.int64),
            "trials": rows.size.astype(np.int64),
            "has_offset": int(has_offset),
            "covariates": self.design[:, 1 : None if has_offset else -1],
            "tau_prior": for_stan(self.priors["tau"]),
            "log_typical_tau": self.log_typical[0],
            "spots": len(spot),
            "spot_group": spot + 1,
        }

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        return {"effect": state[LATENT][:, units]}


build = Logistic
