"""Maximum-likelihood estimates with likelihood-ratio intervals, for many curves at once."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from partialpool.arrays import Floats

_HALVINGS = 36
_LEVEL = 1e-3  # a log likelihood this near its peak at the end of its range has no finite peak


def likelihood_summaries(
    height: Callable[[Floats], Floats], count: int, reach: float, probabilities: Floats
) -> Floats:
    """A row for each of `count` curves with one peak between ±`reach`, or NaN if it has none.

    The columns are the peak, its standard error, and for each probability the point at which the
    signed root of twice the fall in log likelihood equals that quantile of the normal. `height`
    takes values of shape (points, count).
    """
    low, high = np.full(count, -reach), np.full(count, reach)
    for _ in range(2 * _HALVINGS):  # ternary search
        thirds = low + (high - low) * np.array([[1 / 3], [2 / 3]])
        rises = np.less(*height(thirds))
        low, high = np.where(rises, thirds[0], low), np.where(rises, high, thirds[1])
    peak = (low + high) / 2
    top, *ends = height(np.array([peak, np.full(count, -reach), np.full(count, reach)]))
    z = np.append([-1, 1], ndtri(probabilities))[:, None]
    step = np.sign(z) * reach - np.abs(np.sign(z)) * peak
    found = peak + 0 * z
    for _ in range(_HALVINGS):
        step = step / 2
        found = np.where(top - height(found + step) < z**2 / 2, found + step, found)
    summaries = np.column_stack([peak, (found[1] - found[0]) / 2, found[2:].T])
    return np.where((top - np.max(ends, axis=0) > _LEVEL)[:, None], summaries, np.nan)
