"""The distribution of groups' counts given a level on the logit or log scale.

Levels have shape (K nodes, points, M groups), and everything else broadcasts with that.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import betainc, expit, logit, ndtr, ndtri

from partialpool.arrays import Floats
from partialpool.compare.funnel_limits import binomial_cdf
from partialpool.engines import kernels
from partialpool.engines.count_rows import CountRows
from partialpool.engines.kernels import EachCount, beta_binomial, gamma_poisson
from partialpool.integrate.conditionals import Beta
from partialpool.model.likelihoods import binomial, poisson
from partialpool.ragged import Ragged, sets_of
from partialpool.special import bounded_exp

SUMMED_UP_TO = 100  # the rarer outcome's count, up to which a tail is added term by term
_HERMITE = hermegauss(7)
_TINY = 1e-300
_NARROW = 0.5  # a count that fixes the level to this share of its sd is too sharp for the grid


class CountLaw(Protocol):
    @property
    def observed(self) -> Floats: ...

    @property
    def most(self) -> Floats | float:
        """The largest possible count."""

    def log_mass(self, level: Floats) -> Floats:
        """Of the group's rows."""

    def below(self, level: Floats) -> Floats:
        """The probability of a total below the observed one, plus half that of an equal one."""

    def own_level(self) -> tuple[Floats, Floats]:
        """Roughly, the level that the count points to and its sd, with shape (K, 1, M)."""


@dataclass(frozen=True)
class BetaBinomial:
    observed: Floats
    most: Floats
    concentration: Floats

    def _log_mass(self, successes: Floats, level: Floats) -> Floats:
        counts = EachCount(successes), EachCount(self.most - successes)
        kernel = beta_binomial(self.concentration, level, *counts)
        kernel -= EachCount(self.most).excess(self.concentration)
        return kernel + binomial.LIKELIHOOD.log_constant(successes, self.most)

    def log_mass(self, level: Floats) -> Floats:
        return self._log_mass(self.observed, level)

    def below(self, level: Floats) -> Floats:
        flipped = self.observed > self.most / 2
        count = np.where(flipped, self.most - self.observed, self.observed)
        level = np.where(flipped, -level, level)
        alpha, beta = (np.maximum(self.concentration * expit(x), _TINY) for x in (level, -level))
        found, few = np.empty_like(level), count <= SUMMED_UP_TO
        if few.any():
            none = np.exp(self._log_mass(np.zeros_like(count), level)[..., few])
            found[..., few] = _summed(
                none, count[few], self.most[few], alpha[..., few], beta[..., few]
            )
        if not few.all():
            shapes = (count[~few] + 0.5, self.most[~few] - count[~few] + 0.5)
            found[..., ~few] = _falls_below(Beta(alpha[..., ~few], beta[..., ~few]), Beta(*shapes))
        return np.where(flipped, 1 - found, found)

    def own_level(self) -> tuple[Floats, Floats]:
        rate = (self.observed + 0.5) / (self.most + 1)
        sd = np.sqrt((1 / (self.most + 1) + 1 / self.concentration) / (rate * (1 - rate)))
        return np.broadcast_to(logit(rate), sd.shape), sd


def _summed(none: Floats, count: Floats, trials: Floats, alpha: Floats, beta: Floats) -> Floats:
    """The mid-p area up to `count`, by the ratio of each probability to the one before."""
    order = np.argsort(-count)
    count, trials = count[order], trials[order, None, None]
    term, alpha, beta = (np.ascontiguousarray(v.T[order]) for v in (none, alpha, beta))
    total = term.copy()
    for k in range(int(count[0])):
        live = slice(np.count_nonzero(count > k))
        left = trials[live] - k
        term[live] *= (alpha[live] + k) / (beta[live] + (left - 1)) * (left / (k + 1))
        total[live] += term[live]
    return (total - term / 2)[np.argsort(order)].T


def _falls_below(rate: Beta, bound: Beta) -> Floats:
    """P(rate < bound), integrating over the narrower one, which is nearly normal on the logit."""
    swapped = 1 / rate.a + 1 / rate.b < 1 / bound.a + 1 / bound.b
    narrow, wide = (
        Beta(np.where(swapped, first.a, second.a), np.where(swapped, first.b, second.b))
        for first, second in ((rate, bound), (bound, rate))
    )
    mean, variance, third = narrow.link_cumulants()
    found = np.zeros_like(mean)
    for z, weight in zip(*_HERMITE, strict=True):
        point = mean + np.sqrt(variance) * z + third / variance * (z * z - 1) / 6
        found += weight / _HERMITE[1].sum() * wide.cdf_at(expit(point))
    return np.where(swapped, 1 - found, found)


@dataclass(frozen=True)
class GammaPoisson:
    observed: Floats
    exposure: Floats  # adjusted for the covariates
    shape: Floats
    log_split: Floats  # the log probability of how the total falls among the group's rows
    most: float = np.inf

    def _log_total(self, level: Floats) -> Floats:
        events, alone = self.observed, sets_of(np.arange(len(self.observed)))
        shape, exposure = self.shape[:, 0], self.exposure[:, 0]
        kernel = gamma_poisson(alone, shape, exposure, events, np.ones(len(events)), level)
        constant = poisson.LIKELIHOOD.log_constant(events, self.exposure)
        return kernel + EachCount(events).excess(self.shape) + constant

    def log_mass(self, level: Floats) -> Floats:
        return self._log_total(level) + self.log_split

    def below(self, level: Floats) -> Floats:
        mean = self.exposure * bounded_exp(level)
        above = betainc(self.observed + 1, self.shape, mean / (self.shape + mean))
        return np.asarray(1 - above - np.exp(self._log_total(level)) / 2)

    def own_level(self) -> tuple[Floats, Floats]:
        count = self.observed + 0.5
        level, sd = np.log(count / self.exposure), np.sqrt(1 / count + 1 / self.shape)
        return np.broadcast_to(level, sd.shape), sd


@dataclass(frozen=True)
class UnequalRisks:
    """Binomial rows, each with its own logit on top of the level."""

    rows: CountRows
    sets: Ragged
    linear: Floats  # (K, 1, rows)

    @cached_property
    def observed(self) -> Floats:
        return self.sets.total(self.rows.outcome)

    @cached_property
    def most(self) -> Floats:
        return self.sets.total(self.rows.size)

    def log_mass(self, level: Floats) -> Floats:
        fixed = self.sets.total(self.rows.log_constant() + self.rows.outcome * self.linear)
        odds = bounded_exp(self.linear[:, 0])
        return fixed + kernels.binomial(self.sets, self.observed, self.rows.size, odds, level)

    def _moments(self, level: Floats) -> tuple[Floats, Floats, Floats]:
        """The expected successes and failures, and their variance."""
        odds = self.sets.spread(bounded_exp(level)) * bounded_exp(self.linear)
        spared = 1 / (1 + odds)
        successes = odds * spared * self.rows.size
        failures, variance = spared * self.rows.size, successes * spared
        return self.sets.total(successes), self.sets.total(failures), self.sets.total(variance)

    def below(self, level: Floats) -> Floats:
        """From the binomial with the total's mean and variance, which is exact for equal risks."""
        successes, failures, variance = self._moments(level)
        flipped = successes > failures
        count = np.where(flipped, self.most - self.observed, self.observed)
        mean = np.minimum(successes, failures).clip(_TINY)
        risk = (1 - variance / mean).clip(1e-12, 1 - 1e-12)
        found = sum(binomial_cdf(count - k, mean / risk, risk) for k in (0, 1)) / 2
        return np.where(flipped, 1 - found, found)

    def own_level(self) -> tuple[Floats, Floats]:
        target = logit((self.observed + 0.5) / (self.most + 1))
        level = target - self.sets.total(self.linear * self.rows.size) / self.most
        for _ in range(4):
            successes, failures, variance = self._moments(level)
            slope = variance * self.most / (successes * failures)
            level = level + ((target - np.log(successes / failures)) / slope).clip(-2, 2)
        return level, variance**-0.5


def below_at_random_level(
    law: CountLaw, levels: Floats, weights: Floats, log_score: Floats
) -> Floats:
    """`law.below` averaged over a nearly normal level, given as weighted points."""
    mean = (weights * levels).sum(axis=1, keepdims=True)
    variance = (weights * (levels - mean) ** 2).sum(axis=1, keepdims=True)
    own, sd = law.own_level()
    found = (weights * law.below(levels)).sum(axis=1, keepdims=True)
    narrow = sd**2 < _NARROW**2 * variance
    if narrow.any():
        # There the area falls like a normal one, between two points of the grid.
        left, right = (ndtri(law.below(own + k * sd).clip(1e-12, 1 - 1e-12)) for k in (-1, 1))
        slope = (left - right) / (2 * sd)
        smooth = ndtr(
            ((left + right) / 2 + slope * (own - mean)) / np.sqrt(1 + slope**2 * variance)
        )
        found = np.where(narrow, smooth, found)
    half = np.exp(log_score) / 2  # a total at either end can come about in only one way
    return np.where(
        law.observed == 0, half, np.where(law.observed == law.most, 1 - half, found[:, 0])
    )
