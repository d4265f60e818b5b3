"""Small samples of the units, or of the nodes, that cover their whole range."""

import numpy as np

from partialpool.arrays import Floats, Ints, evenly_spaced
from partialpool.engines.protocol import AnyEngine
from partialpool.results import Quadrature


def typical_nodes(rule: Quadrature, count: int) -> Floats:
    """A systematic sample by weight."""
    return rule.nodes[np.searchsorted(rule.weights.cumsum(), (np.arange(count) + 0.5) / count)]


def spread_of_units(engine: AnyEngine, most: int) -> Ints:
    """The extremes of size and of estimate, the first and last unit, then a spread of each."""
    statistics = engine.unit_statistics()
    count = len(statistics)
    if count <= most:
        return np.arange(count)
    orders = [statistics[:, 0].argsort(kind="stable"), statistics[:, 1].argsort(kind="stable")]
    orders.append(np.arange(count))
    picks = [order[evenly_spaced(count, each)] for each in (2, most // 3, most) for order in orders]
    return np.array(list(dict.fromkeys(np.concatenate(picks)))[:most])
