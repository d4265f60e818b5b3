"""All effects and coefficients as one vector, and the cross-products of their columns.

The vector holds each term's effects, column after column, and then the coefficients. The *nest* is
a chain of nested terms, the innermost first. Its effects can be eliminated group by group. The
other terms are *crossed* with it, and together with the coefficients they are the *dense* part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.ragged import Ragged, sets_of


@dataclass(frozen=True)
class Term:
    index: Ints  # by row: its level. Every level has a row.
    levels: int
    columns: Floats  # (rows, width)

    @property
    def width(self) -> int:
        return int(self.columns.shape[1])

    @property
    def size(self) -> int:
        return self.levels * self.width


@dataclass(frozen=True)
class Moments:
    """Z'W[Z h], in parts. Each has an axis of K nodes, or of 1 if they all share it."""

    # By level of the nest: (width, K, columns, groups). The columns are the group's own and those
    # of the groups around it, then the dense ones, then h.
    nest: list[Floats]
    dense: Floats  # (K, dense + 1, dense + 1), with 0 in the last corner


def sums_by(cell: Ints, values: Floats, cells: int) -> Floats:
    """For each row of `values`."""
    flat = cell + cells * np.arange(len(values))[:, None]
    return np.asarray(
        np.bincount(flat.ravel(), values.ravel(), len(values) * cells).reshape(-1, cells) * 1.0
    )


class Layout:
    def __init__(self, terms: Sequence[Term], fixed: Floats, nest: Sequence[int]) -> None:
        self.terms, self.fixed, self.nest = list(terms), fixed, list(nest)
        self.crossed = [at for at in range(len(terms)) if at not in nest]
        self.starts = np.cumsum([0, *(term.size for term in terms)])
        self.effect_count = int(self.starts[-1])
        self.size = self.effect_count + fixed.shape[1]
        of_crossed = (self.places(at).ravel() for at in self.crossed)
        self.dense = np.concatenate([*of_crossed, np.arange(self.effect_count, self.size)])

    def span(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def places(self, term: int) -> Ints:
        """Of the term's effects in the vector, by column and level."""
        return np.arange(self.starts[term], self.starts[term + 1]).reshape(
            -1, self.terms[term].levels
        )

    def holders(self, inner: int, outer: int) -> Ints:
        """For each level of one term, the level of a term around it."""
        found = np.empty(self.terms[inner].levels, np.int64)
        found[self.terms[inner].index] = self.terms[outer].index
        return found

    @cached_property
    def paths(self) -> list[Ints]:
        """By level of the nest: for each group, the places of its effects and those around it."""
        return [
            np.vstack(
                [self.places(outer)[:, self.holders(at, outer)] for outer in self.nest[depth:]]
            )
            for depth, at in enumerate(self.nest)
        ]

    @cached_property
    def members(self) -> list[list[Ragged]]:
        """By level of the nest, and then by level around it: the groups that each one holds."""
        return [
            [sets_of(self.holders(at, outer)) for outer in self.nest[depth + 1 :]]
            for depth, at in enumerate(self.nest)
        ]

    def linear(self, vector: Floats) -> Floats:
        """Each row's linear predictor, along the last axis."""
        found = vector[..., self.effect_count :] @ self.fixed.T
        for at, term in enumerate(self.terms):
            for places, column in zip(self.places(at), term.columns.T, strict=True):
                found += np.take(vector, places[term.index], axis=-1) * column
        return np.asarray(found)

    def _products(self, term: Term, weighted: Floats, others: Sequence[int]) -> list[Floats]:
        """Of one weighted column of a term with the dense columns, each (K, columns, levels)."""
        found = []
        for other in (self.terms[at] for at in others):
            cell, cells = other.index * term.levels + term.index, other.levels * term.levels
            for column in other.columns.T:
                sums = sums_by(cell, weighted * column, cells)
                found.append(sums.reshape(len(weighted), -1, term.levels))
        return found + [
            sums_by(term.index, weighted * x, term.levels)[:, None] for x in self.fixed.T
        ]

    def _rows(self, at: int, around: Sequence[int], weights: Floats, shifts: Floats) -> Floats:
        term, found = self.terms[at], []
        beside = [column for outer in around for column in self.terms[outer].columns.T]
        for column in term.columns.T:
            weighted = weights * column
            parts = [sums_by(term.index, weighted * z, term.levels)[:, None] for z in beside]
            parts += self._products(term, weighted, self.crossed)
            parts.append(sums_by(term.index, shifts * column, term.levels)[:, None])
            found.append(np.concatenate(parts, axis=1))
        return np.array(found)

    def moments(self, weights: Floats, shifts: Floats) -> Moments:
        """Of rows whose log likelihood is shift η − weight η²/2. Both have the shape (K, rows)."""
        nest = [self._rows(at, self.nest[d:], weights, shifts) for d, at in enumerate(self.nest)]
        size, start = len(self.dense), 0
        dense = np.zeros((len(weights), size + 1, size + 1))
        for at in self.crossed:
            rows = self._rows(at, (), weights, shifts).transpose(1, 0, 3, 2)
            dense[:, start : start + self.terms[at].size] = rows.reshape(len(weights), -1, size + 1)
            start += self.terms[at].size
        dense[:, start:size, start:size] = (self.fixed.T * weights[:, None]) @ self.fixed
        dense[:, start:size, size] = shifts @ self.fixed
        dense[:, start:, :start] = dense[:, :start, start:].mT
        dense[:, size, start:size] = dense[:, start:size, size]
        return Moments(nest, dense)
