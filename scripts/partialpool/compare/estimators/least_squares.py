"""Least squares from cross-products, whose last row and column belong to the response."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats

_NEGLIGIBLE = 1e-11  # eigenvalue, with columns of unit length


@dataclass(frozen=True)
class LeastSquares:
    coefficients: Floats  # 0 along directions that the data leave open
    inverse: Floats
    squares: float  # left unexplained
    rank: int


def least_squares(moments: Floats, whole: Floats | None = None) -> LeastSquares:
    """If `moments` is part of a `whole`, what counts as rounding error is judged against that."""
    lengths = np.sqrt(np.diag(moments if whole is None else whole)[:-1].clip(0))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(moments[:-1, :-1] / np.outer(lengths, lengths))
    kept = values > _NEGLIGIBLE
    root = vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]
    explained = moments[-1, :-1] @ root
    squares = max(float(moments[-1, -1] - explained @ explained), 0.0)
    return LeastSquares(root @ explained, root @ root.T, squares, int(kept.sum()))


def extra_squares(rows: Floats, count: int, within: Floats, whole: Floats) -> tuple[float, int]:
    """The squares and degrees of freedom gained by fitting `count` independent `rows` exactly."""
    common, separate = least_squares(within + rows.T @ rows, whole), least_squares(within, whole)
    return max(common.squares - separate.squares, 0.0), count - (common.rank - separate.rank)
