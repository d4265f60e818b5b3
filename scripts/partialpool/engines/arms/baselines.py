"""Two binomial arms with the baseline risk integrated out.

    L(effect) = ∫ binomial(a | n₁, p₁) binomial(c | n₀, p₀) normal(baseline | mean, sd) d baseline

The distribution of the baselines is estimated from all the comparisons. A fixed, wide one would
act like an extra event in every comparison, which adds up to a bias when events are rare.
"""

import math

import numpy as np
from scipy.special import logit

from partialpool.arrays import Floats, Ints, blocks
from partialpool.integrate.modes import climb
from partialpool.model.arms import Arms, Baselines
from partialpool.model.likelihoods.binomial import LIKELIHOOD as BINOMIAL
from partialpool.model.likelihoods.two_arms import Risks, TwoBinomials

_FURTHEST = 300.0  # of the positions along which the integral runs
_NEGLIGIBLE = 16.0  # how far below its peak the log integrand is cut off
_SEARCH = np.linspace(0, 1, 14)
_FEWEST_POINTS = 36
_LONGEST_STEP = 1.0  # a zero cell cuts a wide integrand off within about this distance
# Estimates of the sd near 0 would claim to know every baseline, though their mean is estimated too.
_LEAST_SD = 0.3
_USUAL_SD = 0.5  # the median of a lognormal prior on the rest of the sd


class _Integrand:
    """For flat arrays of effects, each with its own counts."""

    def __init__(
        self, likelihood: TwoBinomials, arms: Arms, baselines: Baselines, effects: Floats
    ) -> None:
        self.likelihood, self.arms, self.baselines = likelihood, arms, baselines
        self.effects = effects

    def _at(self, which: slice | Ints, positions: Floats) -> tuple[Floats, Floats]:
        events, trials = self.arms.events[:, which, None], self.arms.trials[:, which, None]
        risks = self.likelihood.risks(self.effects[which, None], positions)
        baseline, slope = self.likelihood.baseline(risks, trials / trials.sum(axis=0))
        counts = events * np.log(risks.event) + (trials - events) * np.log(risks.no_event)
        standard = (baseline - self.baselines.mean) / self.baselines.sd
        return counts.sum(axis=0) + np.log(slope) - standard**2 / 2, baseline

    def _range(self) -> tuple[Floats, Floats]:
        """Coarse grids close in on the positions that matter, until those fill most of one."""
        low, width = (np.full(len(self.effects), x) for x in (-_FURTHEST, 2 * _FURTHEST))
        pending, last = np.arange(len(low)), len(_SEARCH) - 1
        while len(pending):
            heights, _ = self._at(pending, low[pending, None] + width[pending, None] * _SEARCH)
            matters = heights >= heights.max(axis=1, keepdims=True) - _NEGLIGIBLE
            start = np.maximum(matters.argmax(axis=1) - 1, 0)
            steps = np.minimum(last + 1 - matters[:, ::-1].argmax(axis=1), last) - start
            low[pending] += width[pending] * start / last
            width[pending] *= steps / last
            pending = pending[steps < last / 2]
        return low, width

    def integrate(self) -> tuple[Floats, Floats]:
        """By the trapezoid rule: the log of the integral, and the baseline's posterior mean."""
        low, width = self._range()
        rule = np.linspace(0, 1, max(_FEWEST_POINTS, math.ceil(width.max() / _LONGEST_STEP)))
        heights, baseline = self._at(slice(None), low[:, None] + width[:, None] * rule)
        top = heights.max(axis=1)
        weights = np.exp(heights - top[:, None])
        total = weights.sum(axis=1)
        step = width * rule[1] / (self.baselines.sd * math.sqrt(2 * math.pi))
        constant = BINOMIAL.log_constant(self.arms.events, self.arms.trials).sum(axis=0)
        return top + np.log(total * step) + constant, (weights * baseline).sum(axis=1) / total


def integrate_baselines(
    likelihood: TwoBinomials, arms: Arms, baselines: Baselines, effects: Floats
) -> tuple[Floats, Floats]:
    """The log likelihood and the baseline's posterior mean, at effects (values, comparisons)."""
    flat, column = effects.ravel(), np.indices(effects.shape)[1].ravel()
    found = np.hstack(
        [
            _Integrand(likelihood, arms.take(column[part]), baselines, flat[part]).integrate()
            for part in blocks(len(flat), 4 * _FEWEST_POINTS)
        ]
    )
    return found[0].reshape(effects.shape), found[1].reshape(effects.shape)


def overall_risks(arms: Arms) -> Floats:
    """Each arm's risk over all comparisons, with Mantel and Haenszel's weights. Never 0 or 1."""
    risks = (arms.events / arms.trials) @ arms.weights / arms.weights.sum()
    subjects = arms.trials.sum()
    return np.asarray((risks * subjects + 0.5) / (subjects + 1))


def estimate_baselines(likelihood: TwoBinomials, arms: Arms) -> Baselines:
    """The mode of their mean and sd, if every comparison had the Mantel-Haenszel effect.

    Weak priors settle what a handful of events cannot: the mean is normal around the pooled log
    odds with an sd of 1, and the sd's part above its least value is lognormal.
    """
    effects = np.full((1, len(arms.weights)), likelihood.effect(overall_risks(arms)))
    pooled = float(logit((arms.events.sum() + 0.5) / (arms.trials.sum() + 1)))

    def baselines(point: Floats) -> Baselines:
        return Baselines(
            pooled + float(point[0]), math.hypot(_LEAST_SD, _USUAL_SD * math.exp(point[1]))
        )

    def log_density(points: Floats) -> Floats:
        fits = [integrate_baselines(likelihood, arms, baselines(p), effects)[0] for p in points]
        return np.asarray(np.sum(fits, axis=(1, 2)) - (points**2).sum(axis=1) / 2)

    return baselines(climb(log_density, np.zeros(2), np.array([[-10.0, 10], [-4, 3]])).position)


def risks_at(likelihood: TwoBinomials, shares: Floats, baseline: Floats, effects: Floats) -> Risks:
    """The risks that have these baselines and effects, by bisection on their position."""
    position, step = np.zeros(effects.shape), _FURTHEST
    for _ in range(32):
        step /= 2
        found, _ = likelihood.baseline(likelihood.risks(effects, position), shares[:, None])
        position += np.where(found < baseline, step, -step)
    return likelihood.risks(effects, position)
