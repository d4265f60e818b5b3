"""Distributions of a quantity given the hyperparameters: K nodes by M quantities of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import betainc, betaln, expit, gammainc, gammaln, logit, ndtr, xlog1py, xlogy

from partialpool.arrays import Floats, Ints

Link = Callable[[Floats], Floats]

# For each support: a map onto the real line, and back.
LINKS: dict[str, tuple[Link, Link]] = {
    "real": (np.asarray, np.asarray),
    "positive": (np.log, np.exp),
    "probability": (logit, expit),
    "correlation": (np.arctanh, np.tanh),
}


class Conditional(Protocol):
    @property
    def support(self) -> str: ...

    @property
    def mean(self) -> Floats: ...

    @property
    def variance(self) -> Floats: ...

    @property
    def kurtosis(self) -> Floats | float:
        """Roughly. It only decides whether a sample's mean and sd are stable enough to check."""

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        """P(quantity `columns[i]` ≤ `x[i]`) at every node, with shape (K, len(columns))."""


@dataclass(frozen=True)
class Point:
    """A quantity that the node fixes."""

    mean: Floats
    support: str
    kurtosis: float = 0.0

    @property
    def variance(self) -> Floats:
        return np.zeros_like(self.mean)

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        return (self.mean[:, columns] <= x).astype(np.float64)


def point(values: Floats, support: str) -> Point:
    """A single quantity, from its value at each node."""
    return Point(values[:, None], support)


@dataclass(frozen=True)
class Normal:
    mean: Floats
    variance: Floats
    support: str = "real"
    kurtosis: float = 3.0

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        return np.asarray(ndtr((x - self.mean[:, columns]) / self.sd[:, columns]))


# Past this shape the incomplete beta and gamma functions slow down, and the distribution on the
# link scale is normal but for a skewness whose square is below 1e-6.
_NEARLY_NORMAL = 1e6


def _skewed_normal_cdf(z: Floats, skewness: Floats) -> Floats:
    z = np.clip(z, -40, 40)
    return np.asarray(ndtr(z - skewness * (z * z - 1) / 6))


@dataclass(frozen=True)
class Beta:
    a: Floats
    b: Floats
    support: str = "probability"

    @cached_property
    def mean(self) -> Floats:
        return self.a / (self.a + self.b)

    @cached_property
    def variance(self) -> Floats:
        total = self.a + self.b
        return self.mean * (self.b / total) / (total + 1)

    @property
    def kurtosis(self) -> Floats:
        return 3 + 6 / np.minimum(self.a, self.b)

    def link_cumulants(self) -> tuple[Floats, Floats, Floats]:
        """The first three cumulants of the logit, accurate for shapes of 5 and more."""
        a, b = _log_gamma_cumulants(self.a), _log_gamma_cumulants(self.b)
        return a[0] - b[0], a[1] + b[1], a[2] - b[2]

    def take(self, where: tuple[Ints | slice, ...]) -> Beta:
        return Beta(self.a[where], self.b[where])

    def cdf_at(self, x: Floats) -> Floats:
        large = np.minimum(self.a, self.b) > _NEARLY_NORMAL
        if not large.any():
            return np.asarray(betainc(self.a, self.b, x))
        exact = betainc(np.where(large, 1, self.a), np.where(large, 1, self.b), x)
        return np.where(large, _cdf_from_cumulants(logit(x), *self.link_cumulants()), exact)

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        return self.take((slice(None), columns)).cdf_at(x)

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(xlogy(self.a - 1, x) + xlog1py(self.b - 1, -x) - betaln(self.a, self.b))

    def draw(self, rng: np.random.Generator) -> Floats:
        return rng.beta(self.a, self.b)


@dataclass(frozen=True)
class Gamma:
    shape: Floats
    rate: Floats
    support: str = "positive"

    @cached_property
    def mean(self) -> Floats:
        return self.shape / self.rate

    @cached_property
    def variance(self) -> Floats:
        return self.mean / self.rate

    @property
    def kurtosis(self) -> Floats:
        return 3 + 6 / self.shape

    def link_cumulants(self) -> tuple[Floats, Floats, Floats]:
        """The first three cumulants of the logarithm, accurate for shapes of 5 and more."""
        first, second, third = _log_gamma_cumulants(self.shape)
        return first - np.log(self.rate), second, third

    def times(self, factors: Floats) -> Gamma:
        return Gamma(self.shape, self.rate / factors)

    def take(self, where: tuple[Ints | slice, ...]) -> Gamma:
        shape, rate = np.broadcast_arrays(self.shape, self.rate)
        return Gamma(shape[where], rate[where])

    def cdf_at(self, x: Floats) -> Floats:
        large = self.shape > _NEARLY_NORMAL
        if not large.any():
            return np.asarray(gammainc(self.shape, self.rate * x))
        exact = gammainc(np.where(large, 1, self.shape), self.rate * x)
        return np.where(large, _cdf_from_cumulants(np.log(x), *self.link_cumulants()), exact)

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        return self.take((slice(None), columns)).cdf_at(x)

    def log_density(self, x: Floats) -> Floats:
        scaled = self.rate * x
        return np.asarray(xlogy(self.shape, scaled) - scaled - np.log(x) - gammaln(self.shape))

    def draw(self, rng: np.random.Generator) -> Floats:
        return rng.gamma(self.shape, 1 / self.rate)


def _log_gamma_cumulants(shape: Floats) -> tuple[Floats, Floats, Floats]:
    inverse = 1 / np.maximum(shape - 0.5, shape / 2)
    return -np.log(inverse), inverse, -(inverse**2)


def _cdf_from_cumulants(x: Floats, mean: Floats, variance: Floats, third: Floats) -> Floats:
    return _skewed_normal_cdf((x - mean) / np.sqrt(variance), third / variance**1.5)
