"""The other estimators for overdispersed rows.

Own estimates, complete pooling, the funnel's limits and the classical test are the usual ones on
rows reweighted by the dispersion, so all of them allow for it. Held-out groups are scored by the
rows' true likelihood.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from partialpool.arrays import Floats, Ints
from partialpool.compare.estimators.adjusted_risks import UNSEEN, AdjustedRisks
from partialpool.compare.estimators.conjugate import ConjugateCounts, Population, Proportions, Rates
from partialpool.compare.estimators.count_laws import (
    BetaBinomial,
    CountLaw,
    GammaPoisson,
    below_at_random_level,
)
from partialpool.compare.estimators.counts import Counts
from partialpool.compare.estimators.protocol import Estimates, Estimators, Variation
from partialpool.compare.estimators.three_levels import NestedCounts
from partialpool.compare.funnel_limits import Funnel
from partialpool.engines.events import EventCounts
from partialpool.engines.latent.core import Natural
from partialpool.engines.latent.dispersed import DispersedGroups
from partialpool.engines.latent.dispersed_rows import count_rows
from partialpool.special import bounded_exp

_DISPERSIONS = np.arange(-8, 4.1, 0.1)  # on the log scale, around the rough one


@dataclass(frozen=True)
class DispersedLaw:
    """The groups' rows given the centre of their population. See `CountLaw`."""

    engine: DispersedGroups
    dispersion: Floats
    spread: Floats
    coefficients: Floats
    groups: Ints

    def _total(self, by_row: Floats) -> Floats:
        """Of values for the rows of these groups."""
        return self.engine.rows.glm.sets.select(self.groups).total(by_row)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each one's summed outcome and size, its repeats, and its linear predictor by node."""
        glm = self.engine.rows.glm
        items = glm.sets.select(self.groups).items
        linear = self.coefficients @ glm.design[items, 1:].T + glm.offset[items]
        return glm.outcome[items], glm.size[items], self.engine.rows.repeats[items], linear[:, None]

    @property
    def observed(self) -> Floats:
        return self._total(self._rows[0])

    @property
    def most(self) -> Floats:
        return self._total(self._rows[1]) * self.engine.likelihood.largest_mean

    def log_mass(self, level: Floats) -> Floats:
        given = self.groups, self.dispersion, self.spread, self.coefficients, level
        found = self.engine.integrate_groups(*given)[2].log_mass.reshape(level.shape)
        return found + self.engine.rows.level_free_by_group(self.dispersion, self.groups)[:, None]

    @cached_property
    def _of_total(self) -> CountLaw:
        """The beta-binomial or negative binomial law with the variance of each group's total."""
        _, size, repeats, linear = self._rows
        spread, dispersion = self.spread[:, None, None], self.dispersion[:, None, None]
        if self.engine.law == "gamma":
            exposure = size * bounded_exp(linear)
            total = self._total(exposure)
            unevenness = self._total(exposure**2 / repeats) / total**2
            shape = 1 / (1 / spread + (1 + 1 / spread) * unevenness / dispersion)
            return GammaPoisson(self.observed, total, shape, np.zeros(1))
        trials = self.most
        in_one_row = self._total(size * (size / repeats - 1)) / (trials * (trials - 1)).clip(1)
        of_groups = 1 / (spread + 1) if self.engine.law == "beta" else 0
        correlation = of_groups + (1 - of_groups) * in_one_row / (dispersion + 1)
        return BetaBinomial(self.observed, trials, 1 / correlation.clip(1e-12) - 1)

    def below(self, level: Floats) -> Floats:
        if self.engine.law != "normal":
            return self._of_total.below(level)
        _, size, _, linear = self._rows
        mean_risk = self._total(size * expit(level[..., :1] + linear)) / self.most
        levels = logit(mean_risk) + self.spread[:, None, None] * UNSEEN.z[:, None]
        weights = softmax(UNSEEN.log_weights - UNSEEN.z**2 / 2)[:, None]
        return below_at_random_level(self._of_total, levels, weights, self.log_mass(level)[:, 0])[
            :, None
        ]

    def own_level(self) -> tuple[Floats, Floats]:
        return self._of_total.own_level()


class _Dispersed(ConjugateCounts):
    """Its "strength" has two columns: the dispersion, and the groups' spread."""

    engine: Any

    def _strength(self, at: Natural) -> Floats:
        return np.column_stack([at.scales["dispersion"], at.scales[self.engine.spread_name]])

    def population(self, nodes: Floats) -> Population:
        at = self.engine.natural(nodes)
        return Population(self._strength(at), at.fixed, at.log_prior)

    def law(self, strength: Floats, coefficients: Floats, groups: Ints) -> CountLaw:
        return DispersedLaw(self.engine, strength[:, 0], strength[:, 1], coefficients, groups)

    def worth(self, level: Floats, coefficients: Floats, groups: Ints) -> Floats:
        engine: DispersedGroups = self.engine
        return engine.approximation.working.information[None, groups] * engine.unit_variance

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        at, group = self.engine.natural(nodes), units - len(self.engine.data.parent_labels)
        information = self.engine.approximation.working.information[group.clip(0)]
        sd = self.engine.level_sd(at.scales[self.engine.spread_name])
        of_parents = (at.located.effect_sd[:, np.where(group < 0, units, 0)] / at.tau[:, None]) ** 2
        share = np.where(group < 0, of_parents, 1 / (1 + information * sd[:, None] ** 2))
        return {estimand.name: share for estimand in self.engine.model.estimands}

    def complete_log_scores(self) -> Floats:
        """At the common fit and its own best dispersion, less what leaving a group out costs."""
        rows, fixed, groups = self.engine.rows, self.common.fixed, np.arange(len(self.size))
        dispersion = np.exp(self.engine.log_typical[0] + _DISPERSIONS)
        kernel = rows.log_kernel(groups, dispersion, np.tile(fixed[1:], (len(dispersion), 1)))
        level = np.full((1, 1, len(groups)), fixed[0])
        kernels = np.vstack([kernel(np.array([k]), level)[0] for k in range(len(dispersion))])
        best = (kernels.sum(axis=1) + rows.level_free(dispersion)).argmax()
        within = self.rows.log_kernel(self.rows.linear(fixed)) + self.rows.log_constant()
        cost = self.rows.sets.total(within) - super().complete_log_scores()
        return np.asarray(
            kernels[best] + rows.level_free_by_group(dispersion[[best]], groups)[0] - cost
        )

    def observed_expected(self, estimates: Estimates) -> pd.DataFrame | None:
        as_counted = copy(self)
        Counts.__init__(as_counted, self.engine.rows.glm, self.priors)
        return super(_Dispersed, as_counted).observed_expected(estimates)

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        (found,) = super().funnels(estimates)  # type: ignore[safe-super]
        label = "effective number of " + ("cases" if self.engine.rows.has_trials else "events")
        return (replace(found, precision_label=label),)

    def variation(self, estimates: Estimates) -> Variation:
        found = super().variation(estimates)
        return replace(found, test=f"{found.test} allowing for overdispersion")


class DispersedProportions(_Dispersed, Proportions):
    def __init__(self, engine: DispersedGroups) -> None:
        self.engine, rows = engine, count_rows(engine.reweighted, engine.likelihood)
        super().__init__(
            rows.sets.total(rows.outcome), rows.sets.total(rows.size), engine.rough_priors[0]
        )
        self.cost = 30.0 * engine.cost / len(self.size)


class DispersedRates(_Dispersed, Rates):
    def __init__(self, engine: DispersedGroups) -> None:
        self.engine = engine
        super().__init__(EventCounts(engine.reweighted), engine.rough_priors)
        self.cost = 30.0 * engine.cost / len(self.size)


class DispersedRisks(_Dispersed, AdjustedRisks):
    def __init__(self, engine: DispersedGroups) -> None:
        self.engine = engine
        Counts.__init__(self, count_rows(engine.reweighted, engine.likelihood), engine.rough_priors)
        self.cost = 100.0 * engine.cost / len(self.size)


class NestedDispersedProportions(DispersedProportions, NestedCounts): ...


class NestedDispersedRates(DispersedRates, NestedCounts): ...


def dispersed_estimators(engine: DispersedGroups) -> Estimators:
    if engine.law == "normal":
        return DispersedRisks(engine)
    is_nested = engine.data.parent is not None
    if engine.law == "beta":
        return NestedDispersedProportions(engine) if is_nested else DispersedProportions(engine)
    return NestedDispersedRates(engine) if is_nested else DispersedRates(engine)
