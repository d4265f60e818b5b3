"""Rows of counts as a generalised linear model with no group effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.engines.approximation import Working, cell_moments
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.ragged import Ragged, sets_of


@dataclass(frozen=True)
class CountRows:
    """Rows run group after group, and every group has one."""

    likelihood: CountLikelihood
    group: Ints
    outcome: Floats
    size: Floats
    design: Floats  # a column of ones, then the covariates
    offset: Floats

    @cached_property
    def sets(self) -> Ragged:
        return sets_of(self.group)

    def take(self, rows: Ints) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def linear(self, fixed: Floats) -> Floats:
        """Each row's linear predictor, along the last axis."""
        return np.asarray(fixed @ self.design.T + self.offset)

    def moments(self, linear: Floats) -> tuple[Floats, Floats]:
        """Each row's mean and variance."""
        return self.likelihood.moments(linear, self.size)

    def log_kernel(self, linear: Floats) -> Floats:
        return self.likelihood.log_kernel(self.outcome, self.size, linear)

    def log_constant(self) -> Floats:
        return self.likelihood.log_constant(self.outcome, self.size)

    def working(self, fixed: Floats, effects: Floats) -> Working:
        """The likelihood near this fit, with a cell for each group."""
        expected, variance = self.moments(self.linear(fixed) + effects[self.group])
        scores, covariates = self.outcome - expected, self.design[:, 1:]
        found, means, within = cell_moments(self.group, len(effects), covariates, variance, scores)
        means[:, -1] += effects
        return Working(found, np.zeros_like(found), means, within)

    def summaries(self, observed: Floats, size: Floats, probabilities: Floats) -> Floats:
        """The observed rate with its Jeffreys interval, which reaches a bound that it lies on."""
        first, kind = distinct_rows(observed, size)
        observed, size = observed[first], np.where(size[first] > 0, size[first], np.nan)
        rate, (sd, quantiles) = (
            observed / size,
            self.likelihood.jeffreys(observed, size, probabilities),
        )
        quantiles[np.ix_(rate == 0, probabilities <= 0.5)] = 0
        quantiles[np.ix_(rate == self.likelihood.largest_mean, probabilities >= 0.5)] = (
            self.likelihood.largest_mean
        )
        return np.column_stack([rate, sd, quantiles])[kind]

    def shifts(self, linear: Floats, index: Ints, rates: Floats) -> Floats:
        """For each set of rows, what must be added to `linear` to give it this overall rate."""
        sizes = sum_by(index, self.size, len(rates))
        with np.errstate(all="ignore"):
            target = self.likelihood.link(rates)
            solvable = np.isfinite(target) & (sizes > 0)
            shift = np.where(
                solvable, target - sum_by(index, self.size * linear, len(rates)) / sizes, 0
            )
            low, high = target - linear.max() - 1, target - linear.min() + 1
            for _ in range(60):
                mean, variance = (
                    sum_by(index, part, len(rates)) for part in self.moments(linear + shift[index])
                )
                gap = np.where(solvable, self.likelihood.link(mean / sizes) - target, 0)
                if np.abs(gap).max() < 1e-9:
                    break
                low, high = np.where(gap < 0, shift, low), np.where(gap > 0, shift, high)
                newton = (
                    shift
                    - gap * mean * (1 - mean / sizes / self.likelihood.largest_mean) / variance
                )
                inside = (newton >= low) & (newton <= high)
                shift = np.where(solvable, np.where(inside, newton, (low + high) / 2), 0)
        return np.where(solvable, shift, np.where(sizes > 0, target, np.nan))

    def calibrated(self, linear: Floats, index: Ints | None = None) -> Floats:
        """`linear`, shifted so that each set (or all rows) expects just what it observed."""
        index = np.zeros(len(linear), dtype=np.int64) if index is None else index
        observed, sizes = (
            sum_by(index, v, int(index.max()) + 1) for v in (self.outcome, self.size)
        )
        shifts = self.shifts(linear, index, observed / np.where(sizes > 0, sizes, 1))
        return linear + np.nan_to_num(shifts, nan=0, posinf=np.inf, neginf=-np.inf)[index]


_BY_ROW = ("group", "outcome", "size", "design", "offset")
