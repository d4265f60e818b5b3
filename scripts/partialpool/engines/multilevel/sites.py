"""Normal stand-ins for each row's likelihood, by expectation propagation.

A row's *site* is exp(shift η − weight η²/2). With all sites in place of the likelihood, the
posterior is normal. A sweep gives each site the values with which the row's η has the same mean and
variance as it would with its true likelihood put back (Minka 2001, "Expectation propagation for
approximate Bayesian inference"). Laplace's sites, which match only the peak, are too far off to
draw hundreds of effects from. Arrays have the shape (K, rows).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from partialpool.arrays import Floats

LogLikelihood = Callable[[Floats], Floats]

_POINTS, _WEIGHTS = hermegauss(9)
_LEAST_WEIGHT = 1e-9
_STEP = 1e-3


@dataclass(frozen=True)
class Sites:
    weights: Floats
    shifts: Floats


def _through(at: Floats, slope: Floats, weights: Floats) -> Sites:
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return Sites(weights, slope + weights * at)


def by_curvature(log_likelihood: LogLikelihood, at: Floats) -> Sites:
    """Newton's sites, to start from."""
    below, here, above = (log_likelihood(at + step) for step in (-_STEP, 0, _STEP))
    slope, weights = (above - below) / (2 * _STEP), (2 * here - above - below) / _STEP**2
    return _through(at, slope, np.maximum(weights, np.abs(slope) / 20))


def sweep(
    log_likelihood: LogLikelihood, sites: Sites, mean: Floats, variance: Floats, damping: float
) -> tuple[Sites, Floats]:
    """New sites, and by row what the true likelihood adds to the log integral of the old ones."""
    variance = variance.clip(1e-8)
    sd, slope = np.sqrt(variance), sites.shifts - sites.weights * mean
    ratios = np.array(
        [
            log_likelihood(mean + x * sd) - x * sd * (slope - x / 2 * sd * sites.weights)
            for x in _POINTS
        ]
    )
    highest = ratios.max(axis=0)
    ratios -= highest
    powers = _POINTS ** np.arange(3)[:, None] * _WEIGHTS / _WEIGHTS.sum()
    total, first, second = np.tensordot(powers, np.exp(ratios, out=ratios), 1)
    move = first / total
    ratio = (second / total - move**2).clip(0.2, 3)  # past these, the points are too few to tell
    gain = highest + np.log(total) - mean * (slope + sites.weights * mean / 2)
    weights = sites.weights + damping * (1 / ratio - 1) / variance
    return _through(mean, slope + damping * move / (ratio * sd), weights), gain
