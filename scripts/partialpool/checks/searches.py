"""Checks that search the predictors for a term that the model lacks.

Each gives a score for every candidate. Its statistic is the largest of them, in sds of the
replicates, so it is one check however many candidates there are.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.checks.predictors import Suspect
from partialpool.checks.refit import orthonormal, summing
from partialpool.checks.residuals import Residuals, Split, ratio
from partialpool.checks.statistics import FEWEST_FOR_SHAPE
from partialpool.model.design import Design
from partialpool.model.nesting import by_level

_FEWEST_LEVELS = 3


@dataclass(frozen=True)
class Candidate:
    suspect: Suspect
    detail: int  # the power of a bend, the factor of a slope, or the cut of an ordinal outcome


class Search(Protocol):
    name: str
    is_signed: bool  # whether a low score counts as much as a high one
    candidates: list[Candidate]

    def scores(self, split: Split) -> Floats:
        """By data set and candidate."""


def standardised(search: Search, scores: Floats) -> Floats:
    """The first row has the real data's."""
    found = ratio(scores - scores[1:].mean(axis=0), scores[1:].std(axis=0))
    return np.abs(found) if search.is_signed else found


class Bends:
    """The residuals along each number's square or, if the model has that, its cube."""

    name, is_signed = "curvature", True

    def __init__(self, residuals: Residuals, suspects: list[Suspect]) -> None:
        rows, self.candidates, directions = residuals.rows, [], []
        fitted = orthonormal(rows.fixed_matrix()) if rows.coding else np.empty((rows.row_count, 0))
        for suspect in suspects:
            x = suspect.values
            if suspect.categories or len(np.unique(x)) < 3 or not _shows(residuals, x):
                continue
            x = (x - x.mean()) / x.std()
            known = orthonormal(np.column_stack([np.ones(len(x)), x, fitted]))
            for power in (2, 3):
                bend = x**power - known @ (x**power @ known)
                if np.mean(bend * bend) > 1e-8:
                    self.candidates.append(Candidate(suspect, power))
                    directions.append(bend / np.linalg.norm(bend))
                    break
        self.directions = np.array(directions).T

    def scores(self, split: Split) -> Floats:
        left = split.within
        return ratio(left @ self.directions, np.sqrt(np.mean(left * left, axis=1, keepdims=True)))


def _shows(residuals: Residuals, x: Floats) -> bool:
    """Without a formula, the rows' residuals keep nothing of what is constant within groups."""
    rows = residuals.rows
    if rows.coding:
        return True
    return int(residuals.free.sum()) >= FEWEST_FOR_SHAPE and by_level(rows.factors[-1], x) is None


class Slopes:
    """Whether a predictor's effect differs between the levels of a factor.

    With a = (x − its level's mean) × residual, the score for a variance of slopes is the sum of
    aᵢaₖ over the pairs of rows that share a level (Lin 1997, "Variance component testing in
    generalised linear models with random effects"). It is divided by the root of Σ (aᵢaₖ)², so
    that unequal noise or a wild row does not pass for a slope. For a category, a is the residual,
    and the pairs share the category too.
    """

    name, is_signed = "missing_slope", False

    def __init__(self, residuals: Residuals, suspects: list[Suspect]) -> None:
        rows, self.candidates, self.powers = residuals.rows, [], []
        for suspect in (own for own in suspects if _shows(residuals, own.values)):
            for at in range(len(rows.factors)):
                if (
                    at not in suspect.varies_by
                    and (sums := self._sums(rows, at, suspect)) is not None
                ):
                    self.candidates.append(Candidate(suspect, at))
                    self.powers.append((sums, sums.power(2), sums.power(4).sum(axis=0)))

    @staticmethod
    def _sums(rows: Design, at: int, suspect: Suspect) -> csr_array | None:
        index, x = rows.factors[at].index, suspect.values
        lengths, (first, cell) = np.bincount(index), distinct_rows(index, x)
        if np.count_nonzero((lengths > 2) & (np.bincount(index[first]) > 1)) < _FEWEST_LEVELS:
            return None
        if not suspect.categories:
            x = (x - (sum_by(index, x, len(lengths)) / lengths)[index]) / x.std()
            return summing(index, len(lengths), x[:, None])
        if np.count_nonzero(np.bincount(cell) > 1) < _FEWEST_LEVELS or _is_a_factor(rows, cell):
            return None
        return summing(cell, len(first), np.ones((len(x), 1)))

    def scores(self, split: Split) -> Floats:
        left, found = np.ascontiguousarray(split.within.T), []
        squares = left * left
        fourths = squares * squares
        for sums, of_squares, of_fourths in self.powers:
            totals, own = sums @ left, of_squares @ squares
            variance = (own * own).sum(axis=0) - of_fourths @ fourths
            found.append(ratio((totals * totals - own).sum(axis=0), np.sqrt(variance.clip(0))))
        return np.column_stack(found)


def _is_a_factor(rows: Design, cell: Ints) -> bool:
    return any(
        len(f.labels) == cell.max() + 1 and by_level(f, cell) is not None for f in rows.factors
    )


class ProportionalOdds:
    """Whether a predictor moves the odds at one cut point more than the common effect allows.

    The score is Σ (x − x̄)(above − p) over the rows, where p is the fitted probability of being
    above the cut. The mean x̄ and the score's variance have the weights p(1 − p).
    """

    name, is_signed = "proportional_odds", True

    def __init__(self, cuts: Floats, suspects: list[Suspect]) -> None:
        columns = [
            (suspect, x - x.mean())
            for suspect in suspects
            for x in (
                [(suspect.values == k) * 1.0 for k in range(suspect.categories)] or [suspect.values]
            )
            if np.ptp(x) > 0 and len(cuts) > 1
        ]
        self.cuts, self.columns = cuts, np.array([x for _, x in columns]).T
        self.candidates = [Candidate(s, cut) for cut in range(len(cuts)) for s, _ in columns]

    def scores(self, split: Split) -> Floats:
        assert split.linear is not None
        x, found = self.columns, []
        for position, cut in enumerate(self.cuts):
            p = expit(split.linear - cut)
            left, weights = (split.outcomes > position) - p, p * (1 - p)
            total = weights.sum(axis=1, keepdims=True)
            mean = ratio(weights @ x, total)
            variance = (weights @ (x * x) - total * mean * mean).clip(0)
            found.append(
                ratio(
                    left @ x - mean * left.sum(axis=1, keepdims=True),
                    np.sqrt(variance + 0.25 * x.var(axis=0)),
                )
            )
        return np.hstack(found)
