"""Fewer rows that give an average over a large table's mix of predictors.

Rows with the same levels and a like linear predictor are merged. Each set becomes two points, at
its mean linear predictor plus and minus an sd, both computed from the coefficients of each draw.
That leaves out the third and fourth moments within a bin, which move an average by about 1e-5.
"""

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.ragged import sets_of

_WIDTH = 0.3  # on the link scale
_ORDINARY_LEVERAGE = 1e-3  # past it, rows are also binned by how far other coefficients move them


class RiskBins:
    def __init__(self, design: Floats, weights: Floats, levels: list[Ints], rough: Floats) -> None:
        """`rough` are coefficients of the design's columns, which only decide the bins."""
        centred = design - np.average(design, axis=0, weights=weights)
        centred /= np.abs(centred).max(axis=0).clip(1e-300)
        inverse = np.linalg.pinv(centred.T @ centred, hermitian=True)
        leverage = (centred @ inverse * centred).sum(axis=1).clip(_ORDINARY_LEVERAGE)
        _, bin_of = distinct_rows(design @ rough // _WIDTH, np.log2(leverage) // 1)
        first, kind = distinct_rows(bin_of, *levels)
        totals = sum_by(kind, weights, len(first))
        self._means = sum_by(kind, design * weights[:, None], len(first)) / totals[:, None]
        # The sets of one bin share a covariance, whatever their levels.
        left, bins, self._bin = design - self._means[kind], sets_of(bin_of), bin_of[first]
        self._covariances = np.array(
            [
                (left[own].T * weights[own]) @ left[own] / weights[own].sum()
                for own in np.split(bins.items, bins.starts[1:])
            ]
        )
        self.rows, self.weights = np.tile(first, 2), np.tile(totals / 2, 2)  # by point

    def linear(self, coefficients: Floats) -> Floats:
        """By draw and point."""
        means = coefficients @ self._means.T
        variances = (coefficients @ self._covariances * coefficients).sum(axis=2).T
        sds = np.sqrt(variances.clip(0))[:, self._bin]
        return np.hstack([means - sds, means + sds])
