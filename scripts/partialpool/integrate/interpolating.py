"""A costly function at many points, from its values at a few."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from partialpool.arrays import Floats

_MOST_DEGREE = 200


def interpolated(function: Callable[[Floats], Floats], x: Floats, digits: float) -> Floats:
    """`function(x)`, where it is a separate smooth function for each slice along x's second axis.

    Each must be analytic within π of the real line, as the logistic function and log(1 + eˣ) are.
    Chebyshev interpolation over a half-width h then gains a factor exp(arcsinh(π/h)) with each
    degree (Trefethen 2013, Approximation Theory and Approximation Practice, chapter 8).
    """
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    half = (high - low) / 2 + 1e-9
    widest = np.max(half, initial=0.01, where=np.isfinite(half))
    degree = int(np.ceil(digits * np.log(10) / np.arcsinh(np.pi / widest)))
    if x.shape[1] <= 1.5 * degree or degree > _MOST_DEGREE:
        return function(x)
    points, middle = chebyshev.chebpts1(degree + 1), low + half
    values = function(middle + half * points.reshape(-1, *[1] * (x.ndim - 2)))
    to_series = chebyshev.chebvander(points, degree).T * np.append(1, [2] * degree)[:, None]
    series = np.tensordot(to_series / (degree + 1), values, (1, 1))
    return np.asarray(chebyshev.chebval((x - middle) / half, series[:, :, None], tensor=False))
