"""Rows of counts as a generalised linear model with no group effects."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import betaincinv, expit, gammaincinv, gammaln, logit, xlogy

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.ragged import Ragged, sets_of


@dataclass(frozen=True)
class CountRows(ABC):
    """Rows run group after group, and every group has one."""

    group: Ints
    outcome: Floats
    size: Floats
    design: Floats  # a column of ones, then the covariates
    offset: Floats

    largest_rate: ClassVar[float]

    @cached_property
    def sets(self) -> Ragged:
        return sets_of(self.group)

    def take(self, rows: Ints) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def linear(self, fixed: Floats) -> Floats:
        """Each row's linear predictor, along the last axis."""
        return fixed @ self.design.T + self.offset

    @staticmethod
    @abstractmethod
    def link(rate: Floats) -> Floats: ...

    @abstractmethod
    def moments(self, linear: Floats) -> tuple[Floats, Floats]:
        """Each row's mean and variance."""

    @abstractmethod
    def log_kernel(self, linear: Floats) -> Floats:
        """Each row's log probability, but for `log_constant`."""

    @abstractmethod
    def log_constant(self) -> Floats: ...

    @staticmethod
    @abstractmethod
    def jeffreys(observed: Floats, size: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        """The sd and the quantiles of a rate under Jeffreys' prior."""

    def summaries(self, observed: Floats, size: Floats, probabilities: Floats) -> Floats:
        """The observed rate with its Jeffreys interval, which reaches a bound that it lies on."""
        first, kind = distinct_rows(observed, size)
        observed, size = observed[first], np.where(size[first] > 0, size[first], np.nan)
        rate, (sd, quantiles) = observed / size, self.jeffreys(observed, size, probabilities)
        quantiles[np.ix_(rate == 0, probabilities <= 0.5)] = 0
        quantiles[np.ix_(rate == self.largest_rate, probabilities >= 0.5)] = self.largest_rate
        return np.column_stack([rate, sd, quantiles])[kind]

    def shifts(self, linear: Floats, index: Ints, rates: Floats) -> Floats:
        """For each set of rows, what must be added to `linear` to give it this overall rate."""
        sizes = sum_by(index, self.size, len(rates))
        with np.errstate(all="ignore"):
            target = self.link(rates)
            solvable = np.isfinite(target) & (sizes > 0)
            shift = np.where(
                solvable, target - sum_by(index, self.size * linear, len(rates)) / sizes, 0
            )
            low, high = target - linear.max() - 1, target - linear.min() + 1
            for _ in range(60):
                mean, variance = (
                    sum_by(index, part, len(rates)) for part in self.moments(linear + shift[index])
                )
                gap = np.where(solvable, self.link(mean / sizes) - target, 0)
                if np.abs(gap).max() < 1e-9:
                    break
                low, high = np.where(gap < 0, shift, low), np.where(gap > 0, shift, high)
                newton = shift - gap * mean * (1 - mean / sizes / self.largest_rate) / variance
                inside = (newton >= low) & (newton <= high)
                shift = np.where(solvable, np.where(inside, newton, (low + high) / 2), 0)
        return np.where(solvable, shift, np.where(sizes > 0, target, np.nan))

    def calibrated(self, linear: Floats, index: Ints | None = None) -> Floats:
        """`linear`, shifted so that each set (or all rows) expects just what it observed."""
        index = np.zeros(len(linear), dtype=np.int64) if index is None else index
        observed, sizes = (sum_by(index, v, index.max() + 1) for v in (self.outcome, self.size))
        shifts = self.shifts(linear, index, observed / np.where(sizes > 0, sizes, 1))
        return linear + np.nan_to_num(shifts, nan=0, posinf=np.inf, neginf=-np.inf)[index]


_BY_ROW = ("group", "outcome", "size", "design", "offset")


class BinomialRows(CountRows):
    largest_rate = 1.0

    @staticmethod
    def link(rate: Floats) -> Floats:
        return np.asarray(logit(rate))

    def moments(self, linear: Floats) -> tuple[Floats, Floats]:
        risk = expit(linear)
        mean = self.size * risk
        return mean, mean * (1 - risk)

    def log_kernel(self, linear: Floats) -> Floats:
        return self.outcome * linear - self.size * np.logaddexp(0, linear)

    def log_constant(self) -> Floats:
        failures = self.size - self.outcome
        return np.asarray(
            gammaln(self.size + 1) - gammaln(self.outcome + 1) - gammaln(failures + 1)
        )

    @staticmethod
    def jeffreys(observed: Floats, size: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        a, b = observed + 0.5, size - observed + 0.5
        sd = np.sqrt(a * b / (size + 2)) / (size + 1)
        return sd, betaincinv(a[:, None], b[:, None], probabilities)


class PoissonRows(CountRows):
    largest_rate = np.inf

    @staticmethod
    def link(rate: Floats) -> Floats:
        return np.log(rate)

    def moments(self, linear: Floats) -> tuple[Floats, Floats]:
        mean = self.size * np.exp(linear)
        return mean, mean

    def log_kernel(self, linear: Floats) -> Floats:
        return self.outcome * linear - self.size * np.exp(linear)

    def log_constant(self) -> Floats:
        return np.asarray(xlogy(self.outcome, self.size) - gammaln(self.outcome + 1))

    @staticmethod
    def jeffreys(observed: Floats, size: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        quantiles = gammaincinv(observed[:, None] + 0.5, probabilities) / size[:, None]
        return np.sqrt(observed + 0.5) / size, quantiles
