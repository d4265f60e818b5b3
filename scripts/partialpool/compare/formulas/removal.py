"""What a normal posterior would predict for a set of rows, had it not seen them.

Let the rows' linear predictors be η̂ + Mε under the posterior, with ε standard normal, and let W
hold their weights. Dividing out the rows' normal sites leaves the posterior without them. With
B = W^½ M, the rows' whitened residuals then have the covariance (I − BB')⁻¹, and

    log p(rows | the rest) = Σ heights + ½ log|I − BB'| − ½ g'((I − BB')⁻¹ − I) g,

where g is each site's slope over the root of its weight, and the heights are those of `RowTerms`.
For measurements this is exact.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, distinct_rows
from partialpool.engines.multilevel.elimination import lower_factors
from partialpool.engines.multilevel.layout import Layout, sums_by
from partialpool.ragged import sets_of

CANCELLED = 1e-11  # a pivot this small has no digits left: the rest say nothing of these rows
_GROWTH = 1.3  # sets are padded to sizes that grow by this factor, and done together
_AT_ONCE = 2_000_000


def _solved_products(products: Floats, sides: Floats) -> tuple[Floats, Floats]:
    """log|I − products|, and sides' (I − products)⁻¹ sides, from one bordered Cholesky factor."""
    size, width = sides.shape[-2:]
    bordered = np.zeros((*sides.shape[:-2], size + width, size + width))
    bordered[..., :size, :size] = np.eye(size) - products
    bordered[..., size:, :size], bordered[..., :size, size:] = sides.mT, sides
    bordered[..., size:, size:] = 1e300 * np.eye(width)  # only the border's rows are wanted
    lower = lower_factors(bordered.reshape(-1, *bordered.shape[-2:])).reshape(bordered.shape)
    pivots = np.diagonal(lower, axis1=-2, axis2=-1)[..., :size] ** 2
    border = lower[..., size:, :size]
    return np.log(np.where(pivots > CANCELLED, pivots, np.nan)).sum(axis=-1), border @ border.mT


class Removal:
    """Of each set of the layout's rows that share a value of `index`."""

    def __init__(self, layout: Layout, index: Ints) -> None:
        self.layout, self.index, self.sets = layout, index, sets_of(index)
        # A probe of the nest moves all of its groups at once, but they are independent. So it gives
        # a set as many columns of M as the set has groups. `places` is each row's, by probe.
        self.widths = np.full(len(self.sets.lengths), len(layout.dense))
        self.places: list[Ints] = []
        for term in (layout.terms[at] for at in layout.nest):
            first, cell = distinct_rows(index, term.index)
            counts = np.bincount(index[first])
            for _ in range(term.width):
                self.places.append(cell + (self.widths - counts.cumsum() + counts)[index])
                self.widths = self.widths + counts
        # A row of M has an entry for each probe. In a set of many groups, most of M is therefore 0.
        pairs = (len(layout.dense) + len(self.places)) ** 2
        self._is_sparse = (self.widths > pairs) & (self.sets.lengths > self.widths)
        self._sums = self._is_sparse * self.sets.lengths * pairs

    @property
    def _heights(self) -> Ints:
        return np.where(self._is_sparse, self.widths, self.sets.lengths)

    @property
    def largest(self) -> int:
        """The numbers in the largest set's matrix."""
        return int((self._heights * self.widths).max())

    @property
    def cost(self) -> float:
        rows, widths = self._heights, self.widths.astype(np.float64)
        return float((rows * widths) @ (4 + np.minimum(rows, widths) / 30) + self._sums.sum())

    def _batches(self, groups: Ints, nodes: int) -> Iterator[Ints]:
        """Positions in `groups`, of sets that are alike in shape."""
        shapes = np.array([self._heights[groups], self.widths[groups]])
        sizes = np.ceil(np.log(shapes) / np.log(_GROWTH))
        kinds = distinct_rows(self._is_sparse[groups] * 1, *sizes)[1]
        for kind in range(kinds.max() + 1):
            alike = np.flatnonzero(kinds == kind)
            size = nodes * int(
                shapes[:, alike].max(axis=1).prod() + self._sums[groups[alike]].max()
            )
            yield from (alike[block] for block in blocks(len(alike), size, _AT_ONCE))

    def _moves(self, probes: Floats, rows: Ints) -> Floats:
        layout = self.layout
        terms = [replace(t, index=t.index[rows], columns=t.columns[rows]) for t in layout.terms]
        return Layout(terms, layout.fixed[rows], layout.nest).linear(probes)

    def variances(self, probes: Floats, weights: Floats) -> Floats:
        """By node and set, the posterior variance of a weighted sum of its linear predictors."""
        starts, found = (
            self.widths.cumsum() - self.widths,
            np.zeros((len(probes), len(self.widths))),
        )
        for probe, place in enumerate([*range(len(self.layout.dense)), *self.places]):
            moves = self.layout.linear(probes[:, probe]) * weights
            by_column = sums_by(starts[self.index] + place, moves, int(self.widths.sum()))
            found += np.add.reduceat(by_column**2, starts, axis=1)
        return found

    def _sparse_products(
        self, moves: Floats, sides: Floats, rows: Ints, which: Ints, width: int
    ) -> tuple[Floats, Floats]:
        """B'B and B' sides, from B's entries in these rows. `which` is each row's set."""
        places = [*range(len(self.layout.dense)), *(own[rows] for own in self.places)]
        entries = list(zip(places, moves.swapaxes(0, 1), strict=True))

        def times(columns: list[tuple[Any, Floats]], count: int) -> Floats:
            cells = [(which * width + a) * count + b for a, _ in entries for b, _ in columns]
            values = np.hstack([x * y for _, x in entries for _, y in columns])
            sums = sums_by(np.concatenate(cells), values, (which[-1] + 1) * width * count)
            return sums.reshape(len(moves), -1, width, count)

        return times(entries, width), times([*enumerate(sides.transpose(2, 0, 1))], sides.shape[2])

    def products(
        self, probes: Floats, roots: Floats, sides: Floats, groups: Ints
    ) -> tuple[Floats, Floats]:
        """By node and set: log|I − BB'|, and sides' ((I − BB')⁻¹ − I) sides.

        `roots` are those of the weights, and `sides` has the shape (K, rows, any).
        """
        count, dense, width = len(probes), len(self.layout.dense), sides.shape[2]
        log_determinant = np.empty((count, len(groups)))
        found = np.empty((count, len(groups), width, width))
        for batch in self._batches(groups, count):
            sets = self.sets.select(groups[batch])
            rows, which = sets.items, np.arange(len(batch)).repeat(sets.lengths)
            moves = self._moves(probes, rows) * roots[:, None, rows]
            columns = int(self.widths[groups[batch]].max())
            if self._is_sparse[groups[batch[0]]]:
                both = self._sparse_products(moves, sides[:, rows], rows, which, columns)
                log_determinant[:, batch], found[:, batch] = _solved_products(*both)
                continue
            place = np.arange(len(rows)) - sets.starts[which]
            shape = count, len(batch), int(sets.lengths.max())
            own = np.zeros((*shape, width))
            own[:, which, place] = sides[:, rows]
            scaled = np.zeros((*shape, columns))
            scaled[:, which, place, :dense] = moves[:, :dense].mT
            for probe, places in enumerate(self.places, dense):
                scaled[:, which, place, places[rows]] = moves[:, probe]
            # (I − BB')⁻¹ − I = B (I − B'B)⁻¹ B', so the smaller of the two is factored.
            if scaled.shape[2] < scaled.shape[3]:
                logs, solved = _solved_products(scaled @ scaled.mT, own)
                solved -= own.mT @ own
            else:
                logs, solved = _solved_products(scaled.mT @ scaled, scaled.mT @ own)
            log_determinant[:, batch], found[:, batch] = logs, solved
        return log_determinant, found
