"""Numerical building blocks that keep their digits where the usual ones lose them."""

import numpy as np
from scipy.special import gammaln

from partialpool.arrays import Floats

LARGEST_EXPONENT = 300.0  # its exponential can still be squared
_STIRLING_FROM = 100.0


def _stirling_remainder(x: Floats) -> Floats:
    inverse = 1 / x
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))


def log_rising_excess(a: Floats, k: Floats) -> Floats:
    """log(a (a+1) … (a+k−1) / a^k), which tends to 0 as a grows.

    A difference of log-gamma values has no digits left once a passes 1e15.
    """
    small = a < _STIRLING_FROM
    if small.all():
        return np.asarray(gammaln(a + k) - gammaln(a) - k * np.log(a))
    total = a + k
    excess: Floats = (total - 0.5) * np.log1p(k / a) - k
    excess += _stirling_remainder(total) - _stirling_remainder(a)
    if small.any():
        a, k = np.broadcast_arrays(a, k)
        small = a < _STIRLING_FROM
        excess[small] = log_rising_excess(a[small], k[small])
    return excess


def cholesky(matrices: Floats) -> Floats:
    """Lower factors of a stack. One that is not positive definite gives NaN, not an error."""
    lower = np.zeros_like(matrices)
    for i in range(matrices.shape[-1]):
        column = matrices[:, i:, i] - np.einsum("kij,kj->ki", lower[:, i:, :i], lower[:, i, :i])
        lower[:, i:, i] = column / np.sqrt(column[:, :1])
    return lower


def invert_lower(lower: Floats) -> Floats:
    """Inverses of a stack of lower triangles. NaN stays in its own matrix."""
    inverse = np.zeros_like(lower)
    for i in range(lower.shape[-1]):
        inverse[:, i, :i] = -np.einsum("kj,kji->ki", lower[:, i, :i], inverse[:, :i, :i])
        inverse[:, i, i] = 1
        inverse[:, i] /= lower[:, i, i, None]
    return inverse


def log_diagonal_sum(lower: Floats) -> Floats:
    return np.asarray(np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1))


def bounded_exp(x: Floats) -> Floats:
    return np.asarray(np.exp(x.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))


def gamma_constant(a: Floats) -> Floats:
    """a log a − a − log Γ(a), by Stirling's series where the difference would lose its digits."""
    large, small = np.maximum(a, _STIRLING_FROM), np.minimum(a, _STIRLING_FROM)
    series = np.log(large / (2 * np.pi)) / 2 - _stirling_remainder(large)
    return np.where(a < _STIRLING_FROM, small * np.log(small) - small - gammaln(small), series)


def softplus(x: Floats) -> Floats:
    """log(1 + eˣ), several times faster than np.logaddexp.

    In single precision it is faster again, as NumPy has vector code for log but not for log1p. Its
    error is then absolute, about 1e-7.
    """
    bounded = x.clip(-40, 40)
    found = np.exp(bounded, out=bounded)
    found = np.log1p(found, out=found) if x.itemsize == 8 else np.log(found + 1)
    return np.asarray(np.maximum(found, x, out=found))
