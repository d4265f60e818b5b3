"""Beta-binomial or negative binomial rows, as a likelihood of each group's level."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.engines.count_rows import CountRows
from partialpool.engines.kernels import EachCount, Tally, beta_binomial, gamma_poisson
from partialpool.integrate.interpolating import interpolated
from partialpool.model.design import Design
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.special import bounded_exp

# From some nodes' numbers and levels of shape (nodes, points, groups), their log kernels.
GroupKernel = Callable[[Ints, Floats], Floats]

_DIGITS = 9  # of the interpolation, since a large group's log likelihood is in the millions


def count_rows(data: Design, likelihood: CountLikelihood) -> CountRows:
    """`data` runs group after group."""
    design = np.column_stack([np.ones(data.row_count), data.covariate_matrix()])
    offset = np.zeros(data.row_count) if data.offset is None else data.offset
    return CountRows(likelihood, data.group, data.outcome, data.size, design, offset)


class DispersedRows:
    """Equal rows are evaluated once. Events enter linearly, so their counts need not be equal."""

    def __init__(self, data: Design, likelihood: CountLikelihood) -> None:
        self.has_trials = likelihood.has_trials
        columns = [data.size, *(c.values for c in data.covariates)]
        columns += [] if data.offset is None else [data.offset]
        first, self.kind = distinct_rows(data.group, *columns, *[data.outcome] * self.has_trials)
        self.each = data.take(first)
        self.repeats = np.bincount(self.kind).astype(np.float64)
        outcome = sum_by(self.kind, data.outcome, len(first))
        self.summed = replace(self.each, outcome=outcome, size=self.each.size * self.repeats)
        self.glm = count_rows(self.summed, likelihood)
        # The excess of these depends on the dispersion alone.
        self.counts, self.group = data.size if self.has_trials else data.outcome, data.group
        self.tally = Tally(self.counts)
        constants = likelihood.log_constant(data.outcome, data.size)
        self.constants = sum_by(data.group, constants, data.group_count)
        self.cost = len(first) * (6 if self.has_trials else 1)

    def log_kernel(self, groups: Ints, dispersion: Floats, coefficients: Floats) -> GroupKernel:
        """All of each group's log likelihood that its level or the coefficients move."""
        sets = self.glm.sets.select(groups)
        rows, repeats = self.glm.take(sets.items), self.repeats[sets.items]
        size, successes = self.each.size[sets.items], self.each.outcome[sets.items]
        counts = EachCount(successes), EachCount(size - successes)

        def kernel(nodes: Ints, levels: Floats) -> Floats:
            linear = coefficients[nodes] @ rows.design[:, 1:].T + rows.offset
            shape = dispersion[nodes, None]

            def exactly(at: Floats) -> Floats:
                if self.has_trials:
                    by_row = beta_binomial(
                        shape[:, None], sets.spread(at) + linear[:, None], *counts
                    )
                    return sets.total(by_row * repeats)
                found = gamma_poisson(
                    sets, shape, size * bounded_exp(linear), rows.outcome, repeats, at
                )
                return found + sets.total(linear * rows.outcome)[:, None]

            is_dear = self.has_trials or len(repeats) > 2 * len(groups)
            return interpolated(exactly, levels, _DIGITS) if is_dear else exactly(levels)

        return kernel

    def _signed(self, excess: Floats) -> Floats:
        return -excess if self.has_trials else excess

    def level_free(self, dispersion: Floats) -> Floats:
        """The rest of the log likelihood over all groups, up to a constant."""
        return self._signed(self.tally.excess(dispersion))

    def level_free_by_group(self, dispersion: Floats, groups: Ints) -> Floats:
        """The same with its constant, for each of these groups."""
        rows = np.flatnonzero(np.isin(self.group, groups))
        first, kind = distinct_rows(self.group[rows], self.counts[rows])
        distinct, starts = np.unique(self.group[rows[first]], return_index=True)
        terms = EachCount(self.counts[rows[first]]).excess(dispersion[:, None]) * np.bincount(kind)
        totals = np.add.reduceat(terms, starts, axis=1)[:, distinct.searchsorted(groups)]
        return self._signed(totals) + self.constants[groups]

    def reweighted(self, inverse_dispersion: float, linear: Floats) -> Design:
        """The binomial or Poisson rows that carry as much information, near this linear predictor.

        Each row's counts are divided by its variance's inflation (quasi-likelihood: Williams 1982,
        "Extra-binomial variation in logistic linear models").
        """
        size = self.each.size
        inflation = (size - 1).clip(0) if self.has_trials else size * bounded_exp(linear)
        weights = 1 / (1 + inverse_dispersion * inflation)
        rows = self.summed
        return replace(rows, outcome=rows.outcome * weights, size=rows.size * weights)

    def for_stan(self) -> dict[str, Any]:
        kept = np.flatnonzero(self.each.size > 0)
        each, glm = self.each.take(kept), self.glm.take(kept)
        return {
            "has_trials": int(self.has_trials),
            "N": len(kept),
            "group": each.group + 1,
            "covariates": glm.design[:, 1:],
            "known": glm.offset if self.has_trials else np.log(each.size),
            "repeats": self.repeats[kept],
            "outcome": each.outcome if self.has_trials else glm.outcome,
            "failures": each.size - each.outcome if self.has_trials else [],
            "distinct": len(self.tally.values),
            "count": self.tally.values,
            "count_repeats": self.tally.repeats,
        }
