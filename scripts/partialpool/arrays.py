"""Array types, and the few array operations that several modules share."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

LARGEST_STAN_INTEGER = 2**31 - 1

# Temporaries of this many numbers stay in the processor's cache.
BLOCK = 200_000


def blocks(count: int, width: int, budget: int = BLOCK) -> Iterator[slice]:
    """Cut `count` items of `width` numbers each into slices of about `budget` numbers."""
    step = max(1, budget // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def map_blocks[T](function: Callable[[slice], T], slices: Iterable[slice], cores: int) -> list[T]:
    """On threads, which NumPy's loops leave free. Each call keeps the caller's `np.errstate`."""
    slices = list(slices)
    if min(cores, len(slices)) < 2:
        return [function(block) for block in slices]
    context = copy_context()
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(lambda block: context.copy().run(function, block), slices))


def sum_by(index: Ints, values: Floats, count: int) -> Floats:
    """Sum the rows of a vector or matrix that share an index."""
    if values.ndim == 1:
        return np.bincount(index, values, count).astype(np.float64)
    sums = np.empty((count, values.shape[1]))
    for column in range(values.shape[1]):
        sums[:, column] = np.bincount(index, values[:, column], count)
    return sums


def distinct_rows(*columns: Floats | Ints) -> tuple[Ints, Ints]:
    """One row of each kind, in sorted order, and every row's kind."""
    order = np.lexsort(columns[::-1])
    starts = np.zeros(len(order), dtype=bool)
    starts[:1] = True
    for column in columns:
        ordered = column[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    kinds = np.empty(len(order), dtype=np.int64)
    kinds[order] = np.cumsum(starts) - 1
    return order[starts], kinds


def evenly_spaced(count: int, most: int) -> Ints:
    """Up to `most` positions out of `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
