"""Which factors are nested in which, as the rows show it."""

from collections.abc import Sequence

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.model.design import Factor


def by_level(factor: Factor, values: Floats | Ints) -> Floats | None:
    """Each level's value, or None if the values differ within some level."""
    found = np.zeros(len(factor.labels))
    found[factor.index] = values
    return found if np.array_equal(found[factor.index], values) else None


def level_within(inner: Factor, outer: Factor) -> Ints | None:
    """For each level of `inner`, the level of `outer` that holds it; None if it is not nested."""
    found = by_level(inner, outer.index)
    return None if found is None else found.astype(np.int64)


def largest_nest(factors: Sequence[Factor], widths: Sequence[int]) -> list[int]:
    """The chain of nested factors that has the most effects, the innermost first."""
    chains: list[list[int]] = []

    def effects(chain: list[int]) -> int:
        return sum(len(factors[at].labels) * widths[at] for at in chain)

    for at in sorted(range(len(factors)), key=lambda at: len(factors[at].labels)):
        around = [c for c in chains if level_within(factors[at], factors[c[0]]) is not None]
        chains.append([at, *max(around, key=effects, default=[])])
    return max(chains, key=effects)
