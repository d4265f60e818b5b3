"""The covariates that describe a unit as a whole, such as a hospital's region."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Bools, Floats, Ints
from partialpool.model.design import Design


@dataclass(frozen=True)
class Traits:
    """Of some units: parents and groups, as in groups.csv."""

    values: Floats  # (units, covariates): centred, and 0 for a covariate that is no trait
    factor: Ints  # by unit: the position of its factor

    def take(self, units: Ints) -> Traits:
        return Traits(self.values[units], self.factor[units])


def _by_level(index: Ints, count: int, values: Floats) -> Floats:
    found = np.zeros(count)
    found[index] = values
    return found


def find_traits(data: Design) -> Bools:
    """By factor and covariate: whether the covariate's column is constant within every level."""
    found = np.empty((len(data.factors), len(data.covariates)), dtype=bool)
    for row, factor in zip(found, data.factors, strict=True):
        index, count = factor.index, len(factor.labels)
        varying = {
            covariate.column
            for covariate in data.covariates
            if (_by_level(index, count, covariate.values)[index] != covariate.values).any()
        }
        row[:] = [covariate.column not in varying for covariate in data.covariates]
    return found


def traits_of(rows: Design, is_trait: Bools) -> Traits:
    """Of all the units of `rows`, which may be other rows than those that `is_trait` came from."""
    counts = [len(factor.labels) for factor in rows.factors]
    parts = [np.zeros((count, len(rows.covariates))) for count in counts]
    for depth, position in zip(*np.nonzero(is_trait), strict=True):
        values = rows.covariates[position].centred
        parts[depth][:, position] = _by_level(rows.factors[depth].index, counts[depth], values)
    return Traits(np.vstack(parts), np.arange(len(counts)).repeat(counts))
