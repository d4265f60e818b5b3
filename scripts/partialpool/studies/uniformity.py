"""Whether ranks are uniform, by a band that holds along their whole distribution function.

A curve's extremity is the smallest two-sided binomial tail area among its points. The chance that
uniform ranks are as extreme is computed exactly, by following the cumulative count from rank to
rank while it stays inside the band.
"""

from functools import cache

import numpy as np
from scipy.stats import binom, poisson

from partialpool.arrays import Floats, Ints

_SLACK = 1 + 1e-9  # so that rounding cannot put a curve inside a band of its own extremity


def _shares(ranks: int) -> Floats:
    return np.arange(1, ranks) / ranks


def _tail_areas(below: Ints, total: int, shares: Floats) -> Floats:
    return np.asarray(
        2 * np.minimum(binom.cdf(below, total, shares), binom.sf(below - 1, total, shares))
    )


def _limits(extremity: float, total: int, ranks: int) -> tuple[Ints, Ints]:
    """The least and the most cumulative counts whose tail areas are above `extremity`."""
    low = binom.ppf(min(extremity * _SLACK / 2, 1), total, _shares(ranks)).astype(np.int64).clip(0)
    return low, total - low[::-1]


def _chance_of_leaving(low: Ints, high: Ints, total: int) -> float:
    """Counts of uniform ranks are independent Poisson counts, given their total."""
    if (low > high).any():
        return 1.0
    mean = total / (len(low) + 1)
    step = poisson.pmf(np.arange(int(mean + 15 * mean**0.5 + 30)), mean)
    paths, first = np.ones(1), 0
    for least, most in [*zip(low, high, strict=True), (total, total)]:
        paths, first = np.convolve(paths, step)[least - first : most - first + 1], least
    return float(np.clip(1 - paths[0] / poisson.pmf(total, total), 0, 1))


def p_value(counts: Ints) -> float:
    """`counts[r]` replicates had rank r. Good to about 1e-12."""
    total = int(counts.sum())
    extremity = _tail_areas(counts.cumsum()[:-1], total, _shares(len(counts))).min()
    if extremity < 1e-14:
        return 0.0
    return _chance_of_leaving(*_limits(extremity, total, len(counts)), total)


@cache
def band(total: int, ranks: int, level: float) -> tuple[Ints, Ints]:
    """Limits of the cumulative counts that uniform ranks leave with a chance of at most `level`."""
    safe, unsafe = level / ranks, 1.0
    for _ in range(25):
        middle = (safe * unsafe) ** 0.5
        if _chance_of_leaving(*_limits(middle, total, ranks), total) <= level:
            safe = middle
        else:
            unsafe = middle
    return _limits(safe, total, ranks)
