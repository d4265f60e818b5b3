"""Quantiles of many smooth distribution functions at once."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from partialpool.arrays import Floats, Ints, evenly_spaced
from partialpool.integrate.conditionals import LINKS

_CLOSE = 2e-5  # in probits; the secant step that follows is far closer still
_CONFIRMED, _NEAR = 200, 0.03  # so many answers are checked, to this many sds
_LIMIT = {"positive": (-745.0, 709.0), "probability": (-745.0, 37.0), "correlation": (-19.0, 19.0)}


def invert(
    cdf: Callable[[Floats, Ints], Floats],
    probabilities: Floats,
    start: Floats,
    scale: Floats,
    support: str,
    slack: float = 0.0,
) -> Floats:
    """Solve cdf(x, which) = probabilities, from rough answers and sds on the link scale.

    Probit against link scale is nearly a straight line, so secants need two or three calls.
    Bisection takes over wherever a secant leaves the bracket. `slack` is the error allowed, in
    probits, where the CDF itself is no better: a secant errs by less than its two gaps' product.
    """
    unlink = LINKS[support][1]
    floor, ceiling = _LIMIT.get(support, (-np.inf, np.inf))
    answer = np.clip(start, floor, ceiling)
    which, at, target = np.arange(len(start)), answer.copy(), ndtri(probabilities)
    low, high = np.full(len(at), -np.inf), np.full(len(at), np.inf)
    before = gap_before = np.full(len(at), np.nan)
    stride = scale / 2

    def probit_gap(at: Floats, which: Ints) -> Floats:
        return np.asarray(ndtri(np.clip(cdf(unlink(at), which), 1e-15, 1 - 1e-15)) - target[which])

    for attempt in range(120):
        gap = probit_gap(at, which)
        low, high = np.where(gap < 0, at, low), np.where(gap < 0, high, at)
        with np.errstate(all="ignore"):
            slope = (at - before) / (gap - gap_before) if attempt else scale
            step = np.where(slope > 0, -gap * slope, -np.sign(gap) * np.inf)
            proposal = at + np.clip(step, -8 * stride, 8 * stride)
            bracketed = np.isfinite(high - low)
            # After a few calls, alternating with bisection bounds the work on a kinked function.
            stray = ~((proposal >= low) & (proposal <= high)) | (attempt > 6 and attempt % 2 == 1)
            close = (np.abs(gap) < _CLOSE) | (
                np.abs(gap) * np.maximum(np.abs(gap_before), 0.01) < slack
            ) & ~stray
            proposal = np.where(bracketed & stray & ~close, (low + high) / 2, proposal)
        proposal = np.where(close & stray | np.isnan(gap), at, np.clip(proposal, floor, ceiling))
        answer[which] = np.where(np.isnan(gap), np.nan, proposal)
        going = ~close & (unlink(proposal) != unlink(at))
        if not going.any():
            break
        stride = np.maximum(stride, np.abs(proposal - at))
        which, before, gap_before, at, low, high, stride = (
            values[going] for values in (which, at, gap, proposal, low, high, stride)
        )
    # A few answers are put back into the CDF. One that does not solve it is returned as unsolved.
    which = evenly_spaced(len(answer), _CONFIRMED)
    which = which[(answer[which] > floor + 10) & (answer[which] < ceiling - 10)]
    if len(which):
        gap = probit_gap(answer[which], which)
        is_off = np.abs(gap) > _NEAR + slack
        which, gap = which[is_off], gap[is_off]
    if len(which):  # the CDF may just jump past the probability there
        beyond = unlink(answer[which] - np.sign(gap) * _NEAR * scale[which])
        is_short = np.sign(cdf(beyond, which) - probabilities[which]) == np.sign(gap)
        answer[which[is_short & (beyond != unlink(answer[which]))]] = np.nan
    return unlink(answer)
