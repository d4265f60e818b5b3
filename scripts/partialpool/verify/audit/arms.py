"""The exact likelihoods of two arms' counts, as docs/two-arms.md writes them, with no table.

Counts are four rows, a, n₁, c and n₀, with a column for each comparison.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.special import expit, logit, logsumexp, xlogy

from partialpool.arrays import Floats
from partialpool.model.arms import Baselines

_POINTS = np.arange(100)


def _log_sum(term: Callable[[Floats], Floats], low: Floats, high: Floats, whole: bool) -> Floats:
    """The log of a one-peaked term's integral, or of its sum over the whole numbers.

    An even grid is narrowed to where the term matters, until that takes a third of its points.
    """
    while True:
        step = (high - low) / _POINTS[-1]
        step = np.ceil(step).clip(1) if whole else step
        grid = low + step * _POINTS
        terms = np.nan_to_num(term(grid), nan=-np.inf, neginf=-np.inf)
        matters = terms >= terms.max(axis=-1, keepdims=True) - 25
        coarse = (matters.sum(axis=-1, keepdims=True) < len(_POINTS) / 3) & (step > whole)
        if not coarse.any():
            return np.asarray(logsumexp(terms + np.log(step), axis=-1))
        inside = np.where(matters, grid, np.nan)
        low = np.where(coarse, np.nanmin(inside, axis=-1, keepdims=True) - step, low)
        high = np.where(coarse, np.nanmax(inside, axis=-1, keepdims=True) + step, high)


def _given_total(counts: Floats, effect: Floats) -> Floats:
    """P(a) / P(a + c), for any two risks that have this odds ratio."""
    a, n1, c, n0 = counts

    def term(k: Floats) -> Floats:
        at_equal_risks = stats.binom.logpmf(k, n1, 0.5) + stats.binom.logpmf(a + c - k, n0, 0.5)
        return np.asarray(at_equal_risks + (k - a) * effect)

    least, most = np.maximum(a + c - n0, 0) + 0 * effect, np.minimum(a + c, n1) + 0 * effect
    return term(a)[..., 0] - _log_sum(term, least, most, whole=True)


def _arm_risks(measure: str, effect: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Both arms' risks p and 1 − p. As x runs over the real line, they take all possible values."""
    size = np.abs(effect)
    if measure == "log_risk_ratio":
        p = np.array([expit(x), expit(x) * np.exp(-size)])
        q = np.array([expit(-x), 1 - np.exp(-size) + expit(-x) * np.exp(-size)])
    else:
        gap = np.where(size < 0.9, size, 0.9 + 0.1 * np.tanh((size - 0.9) / 0.1))
        gap = np.minimum(gap, 1 - 1e-15)
        p = (1 - gap) * expit(x) + np.array([gap, 0 * gap])
        q = (1 - gap) * expit(-x) + np.array([0 * gap, gap])
    return np.where(effect > 0, p, p[::-1]), np.where(effect > 0, q, q[::-1])


def _over_baselines(measure: str, counts: Floats, effect: Floats, baselines: Baselines) -> Floats:
    a, n1, c, n0 = counts

    def baseline(x: Floats) -> Floats:
        p, q = _arm_risks(measure, effect, x)
        each = np.log1p(p / q) if measure == "log_risk_ratio" else np.log(p / q)
        mean = (n1 * each[0] + n0 * each[1]) / (n1 + n0)
        return np.asarray(np.log(np.expm1(mean)) if measure == "log_risk_ratio" else mean)

    def term(x: Floats) -> Floats:
        p, q = _arm_risks(measure, effect, x)
        found = xlogy(a, p[0]) + xlogy(n1 - a, q[0]) + xlogy(c, p[1]) + xlogy(n0 - c, q[1])
        below, above = baseline(x - 1e-4), baseline(x + 1e-4)
        found += stats.norm.logpdf((below + above) / 2, baselines.mean, baselines.sd)
        return np.asarray(found + np.log((above - below) / 2e-4))

    return _log_sum(term, 0 * effect - 300, 0 * effect + 300, whole=False)


def log_likelihood(
    measure: str, counts: Floats, effects: Floats, baselines: Baselines | None
) -> Floats:
    """By draw and comparison, up to a constant."""
    counts = counts[..., None]
    if baselines is None:
        return np.array([_given_total(counts, each[:, None]) for each in effects])
    return np.array([_over_baselines(measure, counts, e[:, None], baselines) for e in effects])


def _overall_risks(counts: Floats) -> Floats:
    a, n1, c, n0 = counts
    risks = np.average([a / n1, c / n0], axis=1, weights=n1 * n0 / (n1 + n0))
    return np.asarray((risks * np.sum(n1 + n0) + 0.5) / (np.sum(n1 + n0) + 1))


def prior_unit(measure: str, counts: Floats) -> float:
    risk, own = _overall_risks(counts).mean(), (counts[0] / counts[1] + counts[2] / counts[3]) / 2
    variance = max(risk * (1 - risk), np.mean(own * (1 - own)))
    return float(2 * variance) if measure == "risk_difference" else 1.0


def is_promised(measure: str, counts: Floats, baselines: Baselines | None) -> bool:
    """Whether the distribution of the baselines is at the mode that the manual defines."""
    if baselines is None or measure == "log_odds_ratio":
        return baselines is None and measure == "log_odds_ratio"
    (p1, p0), (a, n1, c, n0) = _overall_risks(counts), counts
    common = np.full((1, len(a)), p1 - p0 if measure == "risk_difference" else np.log(p1 / p0))
    pooled = logit((np.sum(a + c) + 0.5) / (np.sum(n1 + n0) + 1))

    def height(point: Floats) -> float:
        tried = Baselines(pooled + point[0], np.hypot(0.3, 0.5 * np.exp(point[1])))
        return float(log_likelihood(measure, counts, common, tried).sum() - point @ point / 2)

    found = np.array([baselines.mean - pooled, np.log(np.sqrt(baselines.sd**2 - 0.3**2) / 0.5)])
    moves = np.vstack([np.eye(2), -np.eye(2)]) * 0.1 / np.sqrt(len(a))
    peak = height(found)
    return all(height(found + move) < peak + 0.01 for move in moves)
