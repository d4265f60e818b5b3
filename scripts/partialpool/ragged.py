"""Items listed set after set, such as rows by group or centres by region."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.model.design import Design

_LONGEST_RUN = 24


@dataclass(frozen=True)
class Ragged:
    items: Ints
    lengths: Ints  # of each set; none is empty

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def select(self, sets: Ints) -> Ragged:
        lengths = self.lengths[sets]
        shift = np.repeat(self.starts[sets] - (np.cumsum(lengths) - lengths), lengths)
        return Ragged(self.items[np.arange(len(shift)) + shift], lengths)

    def spread(self, by_set: Floats) -> Floats:
        """Each set's value for each of its items, along the last axis."""
        return np.repeat(by_set, self.lengths, axis=-1)

    def total(self, by_item: Floats) -> Floats:
        """Each set's sum, from values in the order of `items` along the last axis."""
        return np.add.reduceat(by_item, self.starts, axis=-1)

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """With the sets cut into short runs: where each run starts, and each set's first run."""
        starts = np.union1d(self.starts, np.arange(0, len(self.items), _LONGEST_RUN))
        return starts, np.searchsorted(starts, self.starts)

    def starts_for_stan(self) -> Ints:
        return np.asarray(np.append(self.starts, len(self.items)) + 1)


def sets_of(membership: Ints) -> Ragged:
    return Ragged(np.argsort(membership, kind="stable"), np.bincount(membership))


def merge_equal_rows(data: Design) -> Design:
    """Counts summed over rows with the same levels and predictors, group after group."""
    columns: list[Floats | Ints] = [covariate.values for covariate in data.covariates]
    if data.coding:
        columns += [*data.inputs.values(), *(factor.index for factor in data.factors)]
    first, kind = distinct_rows(
        data.group, *columns, *([] if data.offset is None else [data.offset])
    )
    outcome, size = (sum_by(kind, values, len(first)) for values in (data.outcome, data.size))
    return replace(data.take(first), outcome=outcome, size=size)
