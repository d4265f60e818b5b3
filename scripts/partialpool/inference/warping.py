"""Maps that make a Stan program's posterior nearly standard normal, from Stan's own density.

Slices through Stan's mode give each leading coordinate a distribution; the warp is its quantile
function, smoothed. That removes the walls and long tails of log scales, which cause divergences,
and leaves little for warm-up to learn. The programs add its Jacobian, so it cannot bias them.
"""

import numpy as np
from scipy.special import exprel, ndtr

from partialpool.arrays import Floats

# From the sd of a scale with 10 billion rows behind it, out to the end of a heavy tail.
_DISTANCES = np.concatenate(
    [np.geomspace(1e-6, 1, 36)[:-1], np.arange(1, 8, 0.35), np.arange(8, 31, 2)]
)
OFFSETS = np.append(0, np.column_stack([_DISTANCES, -_DISTANCES]))  # nearest first

_KNOTS = np.arange(-3, 3.1, 0.5)
_VALLEY = 4.0  # how deep a dip between two peaks is taken to be, at most


def _quantiles(heights: Floats, z: Floats) -> Floats:
    """Offsets at which the slice's distribution function is Φ(z)."""
    order = OFFSETS.argsort()
    offsets, fall = OFFSETS[order], np.minimum(heights.max() - heights[order], 400)
    between_peaks = np.maximum(np.minimum.accumulate(fall), np.minimum.accumulate(fall[::-1])[::-1])
    fall = np.minimum(fall, between_peaks + _VALLEY)
    # The root of the fall is linear for a normal slice.
    places = np.linspace(0, len(offsets) - 1, 16 * len(offsets))
    fine, root = (np.interp(places, np.arange(len(offsets)), v) for v in (offsets, np.sqrt(fall)))
    masses = np.exp(-(((root[1:] + root[:-1]) / 2) ** 2)) * np.diff(fine)
    return np.interp(ndtr(z), np.append(0, masses.cumsum()) / masses.sum(), fine)


def fit_warp(centre: float, heights: Floats) -> Floats:
    """The pieces that stan/functions/warp.stanfunctions reads, from log densities at OFFSETS."""
    step = _KNOTS[1] - _KNOTS[0]
    edges = _quantiles(heights, np.append(_KNOTS - step / 2, _KNOTS[-1] + step / 2))
    log_slopes = np.log(np.diff(edges).clip(1e-9) / step)
    bends = np.diff(log_slopes) / step
    values = np.append(0, np.cumsum(np.exp(log_slopes[:-1]) * step * exprel(bends * step)))
    values += centre + _quantiles(heights, np.zeros(1))[0] - values[len(values) // 2]
    pieces = np.column_stack([_KNOTS, values, log_slopes, np.append(bends, 0)])
    return np.vstack([pieces[0] * [1, 1, 1, 0], pieces])
