"""The other estimators of counts whose groups have Beta or Gamma rates, on two levels or three."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from partialpool.arrays import Floats, Ints, blocks
from partialpool.compare.estimators.count_laws import (
    SUMMED_UP_TO,
    BetaBinomial,
    CountLaw,
    GammaPoisson,
)
from partialpool.compare.estimators.counts import Counts
from partialpool.compare.estimators.protocol import Estimates, Prediction, Summaries
from partialpool.compare.funnel_limits import Funnel, ProportionFunnel, RateFunnel
from partialpool.engines.count_rows import CountRows
from partialpool.engines.events import EventCounts
from partialpool.model.likelihoods import binomial, poisson
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import RateStandard


@dataclass(frozen=True)
class Population:
    """The hyperparameters at K nodes."""

    strength: Floats  # the concentration or shape
    fixed: Floats  # (K, p): the logit or log rate, then the coefficients
    log_prior: Floats


class ConjugateCounts(Counts):
    tested: tuple[str, ...] = ("theta",)

    @abstractmethod
    def population(self, nodes: Floats) -> Population: ...

    @abstractmethod
    def law(self, strength: Floats, coefficients: Floats, groups: Ints) -> CountLaw: ...

    @abstractmethod
    def worth(self, level: Floats, coefficients: Floats, groups: Ints) -> Floats:
        """What a group's data weigh against the strength, broadcastable to (K, M)."""

    def log_likelihood(self, nodes: Floats) -> Floats:
        return self.engine.log_density(nodes) - self.population(nodes).log_prior

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        at = self.population(nodes)
        worth = self.worth(at.fixed[:, :1], at.fixed[:, 1:], units)
        return {"theta": 1 / (1 + worth / at.strength[:, None])}

    def predict(self, source: Self, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        log_score = np.empty((len(nodes), len(groups)))
        below = np.full((*log_score.shape, 1), np.nan)
        width = int(self.rows.sets.lengths[groups].sum()) + source.engine.cost
        for k in blocks(len(nodes), width):
            at = source.population(nodes[k])
            law = self.law(at.strength, at.fixed[:, 1:], groups)
            level = np.repeat(at.fixed[:, :1, None], len(groups), axis=2)
            log_score[k] = law.log_mass(level)[:, 0]
            if tails:
                below[k, :, 0] = law.below(level)[:, 0]
        return Prediction(log_score, below)


class Proportions(ConjugateCounts):
    def __init__(self, successes: Floats, trials: Floats, prior: Prior) -> None:
        count = len(trials)
        ones, zeros = np.ones((count, 1)), np.zeros(count)
        super().__init__(
            CountRows(binomial.LIKELIHOOD, np.arange(count), successes, trials, ones, zeros),
            [prior],
        )
        rarer = np.minimum(successes, trials - successes)
        self.cost = 30 + float(np.where(rarer > SUMMED_UP_TO, 400, rarer).mean())

    def law(self, strength: Floats, coefficients: Floats, groups: Ints) -> CountLaw:
        return BetaBinomial(self.observed[groups], self.size[groups], strength[:, None, None])

    def worth(self, level: Floats, coefficients: Floats, groups: Ints) -> Floats:
        return self.size[None, groups]

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        totals = self.by_unit(self.observed), self.by_unit(self.size)
        return {"theta": self.rows.summaries(*totals, probabilities)}

    def pooled(self, probabilities: Floats) -> Summaries:
        totals = self.observed.sum(keepdims=True), self.size.sum(keepdims=True)
        return {"theta": self.rows.summaries(*totals, probabilities)}

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        trials = np.where(self.has_data, self.size, np.nan)
        centre = float(self.observed.sum() / self.size.sum())
        return (ProportionFunnel("theta", self.observed / trials, trials, "trials", centre, False),)

    def observed_expected(self, estimates: Estimates) -> pd.DataFrame | None:
        return None


class Rates(ConjugateCounts):
    def __init__(self, counts: EventCounts, priors: list[Prior]) -> None:
        self.counts, rows = counts, counts.rows
        design = np.column_stack([np.ones(rows.row_count), counts.design])
        zeros = np.zeros(rows.row_count)
        super().__init__(
            CountRows(poisson.LIKELIHOOD, rows.group, rows.outcome, rows.size, design, zeros),
            priors,
        )
        self.cost = 50 + rows.row_count / rows.group_count
        # How a total splits among rows is multinomial, with these statistics.
        constants = self.rows.sets.total(self.rows.log_constant())
        self.split_constant = constants + gammaln(self.observed + 1)
        self.split_statistic = self.rows.sets.total(counts.design.T * rows.outcome)

    def law(self, strength: Floats, coefficients: Floats, groups: Ints) -> CountLaw:
        exposure, events = (
            self.counts.adjusted_exposure(coefficients, groups),
            self.observed[groups],
        )
        split = self.split_constant[groups] + coefficients @ self.split_statistic[:, groups]
        split -= events * np.log(exposure)
        return GammaPoisson(events, exposure[:, None], strength[:, None, None], split[:, None])

    def worth(self, level: Floats, coefficients: Floats, groups: Ints) -> Floats:
        return np.exp(level) * self.counts.adjusted_exposure(coefficients, groups)

    def _exposure(self, coefficients: Floats) -> Floats:
        """By unit, what its events are divided by to give its published rate."""
        standard = self.engine.standard
        assert isinstance(standard, RateStandard)
        adjusted = self.rows.moments(self.rows.linear(np.append(0, coefficients)))[0]
        factors = standard.factors(coefficients[None], standard.traits)[0]
        return np.asarray(self.by_unit(self.rows.sets.total(adjusted)) / factors)

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        exposure = self._exposure(self.coefficients(estimates))
        return {"theta": self.rows.summaries(self.by_unit(self.observed), exposure, probabilities)}

    def pooled(self, probabilities: Floats) -> Summaries:
        standard, coefficients = self.engine.standard, self.common.fixed[1:]
        assert isinstance(standard, RateStandard)
        adjusted = self.rows.moments(self.rows.linear(np.append(0, coefficients)))[0].sum()
        exposure = adjusted / standard.factors(coefficients[None], standard.traits)[0]
        worth = self.pooled_worth()
        totals = self.observed.sum() * worth, exposure * worth
        return {"theta": self.rows.summaries(*totals, probabilities)}

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        exposure = self._exposure(self.coefficients(estimates))[self.engine.standard.groups]
        exposure = np.where(self.has_data, exposure, np.nan)
        centre = float(max(self.observed.sum(), 0.5) / np.nansum(exposure))
        estimate, expected = self.observed / exposure, centre * exposure
        return (RateFunnel("theta", estimate, expected, "expected events", centre, self.adjusted),)
