"""Least squares with some factors' effects free, as the limit of very wide populations.

So the engine's elimination serves, and no matrix with a column for each level is ever made.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.layout import Layout, Moments

# A free effect's variance over that of a typical level's own estimate. Its inverse is the pooling
# that is left, and rounding errors grow by as much.
_WIDE = 1e8
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Residual:
    squares: float
    rank: int  # of the columns that were fitted


@dataclass(frozen=True)
class FixedEffects:
    """Of rows whose log likelihood is shift η − weight η²/2."""

    layout: Layout
    weights: Floats
    shifts: Floats

    @cached_property
    def _moments(self) -> Moments:
        return self.layout.moments(self.weights[None], self.shifts[None])

    def _unit_root(self, at: int) -> Floats:
        """Of the covariance of a typical level's own estimates."""
        term = self.layout.terms[at]
        information = (term.columns.T * self.weights) @ term.columns / term.levels
        information += _NEGLIGIBLE * np.diag(np.diag(information)) + 1e-300 * np.eye(term.width)
        return np.asarray(np.linalg.cholesky(np.linalg.inv(information)), np.float64)

    def wide_root(self, at: int) -> Floats:
        return np.asarray(self._unit_root(at) * np.sqrt(_WIDE))

    def confounded(self, at: int) -> Floats:
        """As orthonormal columns, the changes in the coefficients that a factor's effects can
        undo: those of what does not vary within its levels."""
        term, fixed = self.layout.terms[at], self.layout.fixed
        columns = term.columns @ self._unit_root(at)
        own, across = (
            np.stack(
                [
                    sum_by(term.index, x * (z * self.weights)[:, None], term.levels)
                    for z in columns.T
                ],
                axis=1,
            )
            for x in (columns, fixed)
        )
        solved = np.linalg.pinv(own, _NEGLIGIBLE, hermitian=True) @ across
        within = (fixed.T * self.weights) @ fixed - np.tensordot(across, solved, ([0, 1], [0, 1]))
        values, vectors = np.linalg.eigh(within)
        return np.asarray(vectors[:, values < _NEGLIGIBLE * self.weights.sum()])

    def residual(
        self,
        free: Collection[int],
        random: Mapping[int, Floats] | None = None,
        first_only: int | None = None,
    ) -> Residual:
        """With the coefficients and the `free` terms fitted, but of the term `first_only` just its
        first column. The `random` terms have those roots, and the rest are left out.

        If the sds of all that is free grow by a factor t, the determinant of the rows' covariance
        grows by t² for each independent column, which gives the rank. The squares are too large by
        a term in 1/t², which two values of t remove.
        """
        layout, widths = self.layout, np.array([1, 0.5])
        roots = [np.zeros((2, term.width, term.width)) for term in layout.terms]
        for at, root in (random or {}).items():
            roots[at] += root
        for at in free:
            roots[at] = widths[:, None, None] * self.wide_root(at)
        if first_only is not None:
            roots[first_only][:, 1:] = 0
        count = layout.fixed.shape[1]
        ridge = np.diag(np.append(np.full(count, self.weights.mean() / _WIDE), 0))
        ridge *= len(self.weights) / max(term.levels for term in layout.terms)
        # The elimination multiplies the coefficients' prior by the square of its `sd`.
        normal = Elimination(layout, self._moments, roots, 1 / widths, ridge)
        informed = self.weights > 0
        wide, narrow = normal.unexplained + self.shifts[informed] ** 2 @ (
            1 / self.weights[informed]
        )
        rank = count + (normal.log_pivots[0] - normal.log_pivots[1]) / np.log(2)
        return Residual(
            max(float(wide + (wide - narrow) / 3), 0.0), round(float(np.nan_to_num(rank)))
        )
