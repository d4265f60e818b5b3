"""Calling a family on many nodes, in blocks, where far nodes may overflow."""

from collections.abc import Callable

import numpy as np

from partialpool.arrays import Floats, blocks
from partialpool.families.protocol import Family

LogDensity = Callable[[Floats], Floats]


def in_blocks(function: LogDensity, cost: int) -> LogDensity:
    """`function` on any number of nodes. Where it overflows, the result is −∞."""

    def evaluate(nodes: Floats) -> Floats:
        values = np.empty(len(nodes))
        with np.errstate(all="ignore"):
            for block in blocks(len(nodes), cost):
                values[block] = function(nodes[block])
        return np.where(np.isfinite(values), values, -np.inf)

    return evaluate


def log_density_of(family: Family) -> LogDensity:
    return in_blocks(family.log_density, family.cost)
