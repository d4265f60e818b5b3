"""Evaluating a log density on many nodes, in blocks, where far nodes may overflow."""

from collections.abc import Callable

import numpy as np

from partialpool.arrays import Floats, blocks, map_blocks

LogDensity = Callable[[Floats], Floats]


def in_blocks(function: LogDensity, cost: int, cores: int = 1) -> LogDensity:
    """`function` on any number of nodes. Where it overflows, the result is −∞."""

    def evaluate(nodes: Floats) -> Floats:
        with np.errstate(all="ignore"):
            parts = map_blocks(lambda k: function(nodes[k]), blocks(len(nodes), cost), cores)
        values = np.concatenate([np.empty(0), *parts])
        return np.where(np.isfinite(values), values, -np.inf)

    return evaluate
