"""Replacing a long weighted sum of a smooth function by a short one with the same value.

A likelihood sums one function f over the groups' sizes or designs x. Within a small box of x, f is
a polynomial to many digits, whatever the parameters are. By interpolation each f(xᵢ) in the box is
then a fixed linear combination of f at a few of the xᵢ, so Σ wᵢ f(xᵢ) needs f only at those few,
with new weights. The degree needed follows from the distance to f's nearest singularity
(Trefethen 2013, Approximation Theory and Approximation Practice, chapter 8).
"""

from itertools import product

import numpy as np
lazy from scipy.linalg import qr, solve_triangular

from partialpool.arrays import Floats, Ints, distinct_rows

BOX = 0.7  # the side of a box, one of which is centred on 0
_FEWEST_MEMBERS = 12  # in a box with fewer, all would be kept
FEWEST_TERMS = 100  # a shorter sum is too cheap to be worth shortening


def on_log_scale(positive: Floats) -> Floats:
    """Return log(x)/π, the coordinate in which to interpolate terms like 1/(x + c) or log(x + c).

    Those are singular at negative x, where Im log x = ±π. So this puts them at distance 1.
    """
    with np.errstate(divide="ignore"):
        return np.log(positive) / np.pi


def _polynomials(places: Floats, tolerance: float) -> Floats:
    """Products of Chebyshev polynomials at the places, a row for each.

    Each is scaled by the largest coefficient that it could have in the function's expansion, and
    those below `tolerance` are left out.
    """
    low, half = places.min(axis=0), np.ptp(places, axis=0) / 2
    axes = []
    for values, start, reach in zip(places.T, low, half, strict=True):
        decay = reach / (1 + np.hypot(1, reach))
        degree = int(np.log(tolerance) / np.log(decay)) if decay else 0
        standard = (values - start) / (reach or 1) - 1
        sizes = decay ** np.arange(degree + 1)
        rows = np.polynomial.chebyshev.chebvander(standard, degree).T * sizes[:, None]
        axes.append(list(zip(sizes, rows, strict=True)))
    factors = (tuple(zip(*choice, strict=True)) for choice in product(*axes))
    return np.array(
        [np.prod(rows, axis=0) for sizes, rows in factors if np.prod(sizes) > tolerance]
    )


def _skeleton(places: Floats, weights: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """The members of one box to keep, and their weights once the others' are handed on to them.

    Pivoted QR picks them: an interpolative decomposition (Cheng, Gimbutas, Martinsson and Rokhlin
    2005, "On the compression of low rank matrices").
    """
    upper, order = qr(_polynomials(places, tolerance), mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diag(upper)) > tolerance)
    kept, dropped = order[:rank], order[rank:]
    handed_on = solve_triangular(upper[:rank, :rank], upper[:rank, rank:] @ weights[dropped])
    return kept, weights[kept] + handed_on


def condense(
    places: Floats, weights: Floats | Ints, tolerance: float = 1e-13, apart: Ints | None = None
) -> tuple[Ints, Floats]:
    """A few of the terms, in order, and rows of weights, some negative, that give the same sums.

    `places` has a row for each term, in units of the distance to the function's nearest
    singularity. Terms that differ in `apart`, or have no finite place, are never blended.
    """
    finite = np.flatnonzero(np.isfinite(places).all(axis=1))
    kept, carried = np.ones(len(places), dtype=bool), weights.astype(np.float64)
    if len(finite) >= FEWEST_TERMS:
        corners = np.rint(places[finite] / BOX)
        box = distinct_rows(*corners.T, *([] if apart is None else [apart[finite]]))[1]
        sizes, listed = np.bincount(box), finite[np.argsort(box, kind="stable")]
        ends = sizes.cumsum()
        for full in np.flatnonzero(sizes >= _FEWEST_MEMBERS):
            members = listed[ends[full] - sizes[full] : ends[full]]
            few, theirs = _skeleton(places[members], carried[members], tolerance)
            kept[members] = False
            kept[members[few]], carried[members[few]] = True, theirs
    return np.flatnonzero(kept), carried[kept]
