"""Overdispersed rows of counts, under any of the populations that binomial and Poisson rows have.

No population is conjugate to such rows, so every group's level is a latent effect. A beta or gamma
population's density is moved into the likelihood, and the integrator's normal one is made flat.
Groups within regions are in dispersed_nested.py.
"""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import expit, log_expit

from partialpool.arrays import Floats, Ints
from partialpool.engines.approximation import Approximation, approximate
from partialpool.engines.latent.core import LatentEffects, Natural
from partialpool.engines.latent.dispersed_coordinates import (
    along_ridge,
    groups_for_stan,
    kept_information,
    ridge_share,
)
from partialpool.engines.latent.dispersed_rows import DispersedRows, count_rows
from partialpool.integrate.conditionals import Conditional, point
from partialpool.integrate.effect_integral import (
    EffectPosterior,
    LogLikelihood,
    integrate_effects,
)
from partialpool.integrate.gridded import Gridded
from partialpool.model.description import STRENGTH, Model
from partialpool.model.design import Design
from partialpool.model.draws import LATENT, Effects, State, coefficient_names
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.model.overdispersion import measure_overdispersion
from partialpool.model.populations import DERIVED, log_density_on_link_scale, parameters_of
from partialpool.model.priors.defaults import count_priors
from partialpool.model.priors.density import (
    as_normal_on_link_scale,
    for_stan,
    positive_parameter,
    split_rate_prior,
)
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import RateStandard, RiskStandard

POPULATION_CODES = {"normal": 1, "beta": 2, "gamma": 3}
_FLAT = 1e150  # as an sd: a narrower normal density could not be divided out again in a long tail
_LARGEST_LOG_RATIO = 60.0  # of a group's rate to its population's mean


class DispersedGroups(LatentEffects):
    standard: RateStandard | RiskStandard
    ridge = 0.0
    draw_block = 2_000_000
    affordable = 6e7  # each term takes logarithms of its own, and a rule is often moved

    def __init__(self, data: Design, model: Model) -> None:
        super().__init__(data, model, count_priors(data, model))
        self.likelihood = likelihood = cast(CountLikelihood, model.likelihood)
        self.rows = DispersedRows(data, likelihood)
        self.law = model.groups.population
        self.spread_name = STRENGTH.get(self.law, "tau")
        rough, dispersion = self._rough_fit()
        standard = RiskStandard if self.law == "normal" else RateStandard
        self.standard = standard(model, self.rows.summed, rough.of_coefficients)
        # A beta or gamma population's variance on the link scale is about this over its strength.
        rate = expit(rough.origin[0])
        self.unit_variance = 1 / (rate * (1 - rate)) if self.law == "beta" else 1.0
        self._lay_out(rough, dispersion)
        variance = float(self.level_sd(np.array(np.exp(self.log_typical[1])))) ** 2
        self.ridge = ridge_share(self.rows, self.reweighted, rough, variance)
        names = list(self.priors)
        derived = DERIVED[self.law] if "rate" in names else ()
        self.population = (*names[:2], *derived, *names[2:])

    def _rough_fit(self) -> tuple[Approximation, float]:
        """Normal effects fitted to reweighted rows, and the dispersion that reweights them."""
        measured = measure_overdispersion(self.data, self.likelihood)
        glm, intercept = self.rows.glm, next(iter(self.priors))
        rate = (glm.outcome.sum() + 0.5) / (glm.size.sum() + 1 / self.likelihood.largest_mean)
        # Where the rows show no extra variation, start from a little.
        least = (
            0.05
            / np.average(self.rows.each.size, weights=glm.size)
            / (1 if self.rows.has_trials else rate)
        )
        inverse = float(
            np.clip(
                measured.inverse_dispersion if measured else 0,
                least,
                max(least, 0.9 if self.rows.has_trials else 100),
            )
        )
        start = self.likelihood.link(np.array(rate)) - glm.size @ glm.offset / glm.size.sum()
        self.rough_priors = [
            as_normal_on_link_scale(self.priors[intercept], rate)
            if intercept == "rate"
            else self.proper_priors([intercept])[0],
            *self.proper_priors(coefficient_names(self.data)),
        ]
        linear, groups = start + glm.offset, np.arange(self.data.group_count)
        for _ in range(2):  # the weights of events depend on the fit
            self.reweighted = self.rows.reweighted(inverse, linear)
            rows = count_rows(self.reweighted, self.likelihood)
            rough = approximate(
                rows.working,
                start,
                glm.design[:, 1:],
                self.rough_priors,
                groups,
                dispersed=False,
                regional=True,
            )
            fit = rough.locate(
                np.zeros(1), np.array([rough.variance]), np.zeros((1, len(rough.origin)))
            )
            start = fit.fixed[0]
            linear = glm.linear(start) + fit.effect_mean[0, glm.group]
        return rough, 1 / inverse - self.rows.has_trials

    def _lay_out(self, rough: Approximation, dispersion: float) -> None:
        spread = (
            math.sqrt(rough.variance)
            if self.law == "normal"
            else self.unit_variance / rough.variance
        )
        lost = 1 - kept_information(self.rows, self.reweighted)
        rough = replace(rough, working=replace(rough.working, inflation=lost))
        self.long_tails = self.law != "normal"
        self._arrange(rough, {"dispersion": dispersion, self.spread_name: spread}, self.rows.cost)

    def _fixed_priors(self) -> list[Prior]:
        first, *rest = super()._fixed_priors()
        return [split_rate_prior(first)[1] if "rate" in self.priors else first, *rest]

    def level_sd(self, spread: Floats) -> Floats:
        """Of a normal distribution like that of the groups' levels."""
        return spread if self.law == "normal" else np.sqrt(self.unit_variance / spread)

    def _tau(self, scales: State) -> Floats:
        return self.level_sd(scales[self.spread_name])

    def _dispersion(self, scales: State) -> Floats:
        """By what share the rows' extra variance exceeds that of the rough fit."""
        rough, one = np.exp(self.log_typical[0]), self.rows.has_trials
        return np.asarray((rough + one) / (scales["dispersion"] + one) - 1)

    def natural(self, nodes: Floats) -> Natural:
        # An improper prior is checked along its own parameter's axis, which a refusal then names.
        if self.ridge and all(self.priors[name].proper for name in self.scale_names[:2]):
            nodes = along_ridge(nodes, self.ridge, 2 if self.law == "normal" else -1)
        at = super().natural(nodes)
        if "rate" not in self.priors:
            return at
        prior, level = self.priors["rate"], at.fixed[:, 0]
        if self.law == "beta":
            of_rate = prior.arguments[0] * log_expit(level) + prior.arguments[1] * log_expit(-level)
        else:
            rate, of_rate = positive_parameter(split_rate_prior(prior)[0], level)
            at.fixed[:, 0] = np.log(rate)
        return replace(at, log_prior=at.log_prior + of_rate, tau=np.full(len(nodes), _FLAT))

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        values = self.values_at(nodes)
        if "rate" in values:
            values |= parameters_of(self.law, values["rate"], values[self.spread_name])
        supports = {"rate": self.likelihood.support, "mu": "real"}
        return {
            name: point(values[name], "real" if "[" in name else supports.get(name, "positive"))
            for name in self.population
        }

    def group_likelihood(
        self,
        groups: Ints,
        dispersion: Floats,
        spread: Floats,
        coefficients: Floats,
        centres: Floats,
    ) -> LogLikelihood:
        """Of the groups' deviations from `centres`, which has shape (nodes, copies, groups).

        The deviations run over the copies and groups along one axis, and so does the result.
        """
        kernel = self.rows.log_kernel(groups, dispersion, coefficients)

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            centre = centres[nodes].reshape(len(nodes), 1, -1)
            levels = (centre + effects).reshape(len(nodes), -1, len(groups))
            found = kernel(nodes, levels).reshape(effects.shape)
            if self.law != "normal":
                found += log_density_on_link_scale(
                    self.law, spread[nodes, None, None], centre, effects
                )
                found += math.log(_FLAT * math.sqrt(2 * math.pi))
            return found

        return likelihood

    def integrate_groups(
        self,
        groups: Ints,
        dispersion: Floats,
        spread: Floats,
        coefficients: Floats,
        centres: Floats,
    ) -> tuple[LogLikelihood, Floats, EffectPosterior]:
        """That likelihood, the sd of the normal density that it multiplies, and their integrals."""
        likelihood = self.group_likelihood(groups, dispersion, spread, coefficients, centres)
        working, origin = self.approximation.working, self.approximation.origin
        rows, information, sd = (
            working.rows[groups],
            working.information[groups],
            self.level_sd(spread),
        )
        own = origin[0] + rows[:, -1] - (coefficients - origin[1:]) @ rows[:, 1:-1].T
        variance = 1 / (information + sd[:, None] ** -2)
        mean = (variance * information)[:, None] * (own[:, None] - centres)
        start = (
            v.reshape(len(sd), -1) for v in np.broadcast_arrays(mean, np.sqrt(variance)[:, None])
        )
        cost = max(centres[0].size, int(self.rows.glm.sets.lengths[groups].sum()))
        tau = sd if self.law == "normal" else np.full(len(sd), _FLAT)
        return likelihood, tau, integrate_effects(likelihood, tau, next(start), next(start), cost)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        centres = at.fixed[:, :1, None].repeat(len(regions), axis=2)
        given = at.scales["dispersion"], at.scales[self.spread_name], at.fixed[:, 1:]
        return self.group_likelihood(regions, *given, centres), int(
            self.rows.glm.sets.lengths[regions].sum()
        )

    def _effect_free(self, at: Natural) -> Floats:
        return self.rows.level_free(at.scales["dispersion"])

    def log_factors(self, at: Natural, units: Ints) -> Floats:
        """What standardising adds to the units' levels, with a last axis for points."""
        assert isinstance(self.standard, RateStandard)
        return np.log(self.standard.factors(at.fixed[:, 1:], self.standard.traits.take(units)))[
            ..., None
        ]

    def capped(self, effects: Floats) -> Floats:
        """A long rule reaches far past a gamma population's mass, to where moments overflow."""
        return np.minimum(effects, _LARGEST_LOG_RATIO) if self.law == "gamma" else effects

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at = self.natural(nodes)
        grid, support = self.effect_grid(at, units), self.likelihood.support
        if isinstance(self.standard, RateStandard):
            levels = at.fixed[:, :1, None] + self.capped(grid.effects) + self.log_factors(at, units)
            return {"theta": Gridded(grid, levels, support)}
        state = dict(zip(self.fixed_names, at.fixed.T, strict=True))
        logits = self.standard.logits(state, grid.effects, self.standard.traits.take(units))
        return {
            "effect": Gridded(grid, grid.effects, "real"),
            "theta": Gridded(grid, logits, support),
        }

    def centre_level(self, state: State) -> Floats:
        return (state["mu"] if "mu" in state else self.likelihood.link(state["rate"]))[:, None]

    def log_jacobian(self, rates: Floats) -> Floats:
        """From a density of the levels to one of these rates."""
        return np.asarray(-np.log(rates * (1 - rates / self.likelihood.largest_mean)).sum(axis=1))

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        if self.law == "normal":
            return self._log_density_of_latent(nodes, effects["effect"])
        deviations = self.likelihood.link(effects["theta"]) - self.centre_level(state)
        return self._log_density_of_latent(nodes, deviations) + self.log_jacobian(effects["theta"])

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        effects = state[LATENT][:, units]
        if self.law == "normal":
            return {"effect": effects}
        return {"theta": self.likelihood.mean(self.centre_level(state) + effects)}

    def unit_statistics(self) -> Floats:
        glm = self.rows.glm
        outcome, size = glm.sets.total(glm.outcome), glm.sets.total(glm.size)
        return np.column_stack([size, outcome / np.where(size > 0, size, 1), np.arange(len(size))])

    def rate_prior_for_stan(self) -> list[float]:
        prior = self.priors.get("rate", Prior("flat"))
        return (
            [0, *prior.arguments, 0]
            if prior.name == "beta"
            else for_stan(split_rate_prior(prior)[0])
        )

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        rough = self.approximation
        return {
            **rough.for_stan(self.fixed_priors),
            **self.rows.for_stan(),
            **groups_for_stan(self.rows, self.reweighted, rough),
            "ridge": self.ridge,
            "population": POPULATION_CODES[self.law],
            "regions": len(self.data.parent_labels),
            "region": rough.region + 1,
            "by_region": rough.members.items + 1,
            "region_start": rough.members.starts_for_stan(),
            "scale_prior": [for_stan(self.priors[name]) for name in self.scale_names],
            "log_typical": self.log_typical,
            "unit_variance": self.unit_variance,
            "rate_prior": self.rate_prior_for_stan(),
            "spots": len(spot),
            "spot_unit": spot + 1,
        }


def build(data: Design, model: Model) -> DispersedGroups:
    if len(model.terms) == 1:
        return DispersedGroups(data, model)
    from partialpool.engines.latent.dispersed_nested import DispersedNested

    return DispersedNested(data, model)
