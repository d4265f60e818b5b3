"""A few units that stand for all of them."""

import numpy as np

from partialpool.arrays import Ints, evenly_spaced
from partialpool.families.protocol import Family


def spread_of_units(family: Family, most: int) -> Ints:
    """The extremes of size and of estimate, the first and last unit, then a spread of each."""
    statistics = family.unit_statistics()
    count = len(statistics)
    if count <= most:
        return np.arange(count)
    orders = [statistics[:, 0].argsort(kind="stable"), statistics[:, 1].argsort(kind="stable")]
    orders.append(np.arange(count))
    picks = [order[evenly_spaced(count, each)] for each in (2, most // 3, most) for order in orders]
    return np.array(list(dict.fromkeys(np.concatenate(picks)))[:most])
