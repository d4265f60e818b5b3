"""A faster elimination where each level of one factor meets few of the crossed factors' levels.

Let the nest be one term of one column. Group j has the cross-product nⱼ with itself, and cⱼ with
the dense columns. Eliminating it takes gⱼ cⱼ cⱼ' from the dense part, with gⱼ = L² / (1 + L² nⱼ).
The cⱼ are sparse, and groups with equal nⱼ share their gⱼ. So the sum is one fixed sparse matrix
times a short vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from partialpool.arrays import Floats, Ints
from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.layout import Layout, Moments

_FEWEST_DENSE, _MOST_FILLED, _MOST_PRODUCTS = 100, 0.15, 30_000_000

Parts = tuple[Floats, Ints, Ints]  # of a sparse matrix, which cannot itself be stored


@dataclass(frozen=True)
class Crossing:
    own: Floats  # the n, by group
    across: Parts  # the c, as rows
    distinct: Floats  # values of n
    products: Parts  # a row for each of those: the sum of its groups' c c', flattened


def _parts(matrix: Any) -> Parts:
    return matrix.data, matrix.indices, matrix.indptr


def _matrix(parts: Parts, columns: int) -> Any:
    return sparse.csr_array(parts, shape=(len(parts[2]) - 1, columns))


def crossing_of(layout: Layout, moments: Moments) -> Crossing | None:
    """Nothing, unless these moments have that form and it saves work."""
    if len(layout.dense) < _FEWEST_DENSE or sum(layout.terms[at].width for at in layout.nest) > 1:
        return None
    own, across = moments.nest[0][0, 0, 0], moments.nest[0][0, 0, 1:].T
    filled = np.count_nonzero(across, axis=1)
    if filled.mean() > _MOST_FILLED * across.shape[1] or filled @ filled > _MOST_PRODUCTS:
        return None
    rows, (distinct, kind) = sparse.csr_array(across), np.unique(own, return_inverse=True)
    alike = (rows[np.flatnonzero(kind == at)] for at in range(len(distinct)))
    products = sparse.vstack([(c.T @ c).reshape(1, -1).tocsr() for c in alike], format="csr")
    return Crossing(own, _parts(rows), distinct, _parts(products))


class SparseElimination(Elimination):
    def __init__(
        self,
        layout: Layout,
        moments: Moments,
        roots: Sequence[Floats],
        sd: Floats,
        prior: Floats,
        crossing: Crossing,
    ) -> None:
        self._crossing, self._root = crossing, roots[layout.nest[0]][:, 0]
        self._pivots = np.sqrt(1 + self._root**2 * crossing.own)
        super().__init__(layout, moments, roots, sd, prior)

    def _eliminate_nest(self, moments: Moments) -> tuple[Floats, Floats]:
        gains = self._root**2 / (1 + self._root**2 * self._crossing.distinct)
        products = _matrix(self._crossing.products, moments.dense[0].size)
        taken = np.array([own @ products for own in gains]).reshape(-1, *moments.dense.shape[1:])
        return moments.dense - taken, np.log(self._pivots).sum(axis=1)

    def _fill_nest(self, outer: Floats, effects: Floats, spherical: Floats) -> None:
        across = _matrix(self._crossing.across, outer.shape[2])
        span, root = self.layout.span(self.layout.nest[0]), self._root[:, None]
        pulls, pivots = np.array([(across @ own.T).T for own in outer]), self._pivots[:, None]
        spherical[..., span] = (spherical[..., span] - pulls * (root / pivots)) / pivots
        effects[..., span] = root * spherical[..., span]
