"""A formula's design as one factor with covariates, for the test of overdispersion."""

from dataclasses import replace

import numpy as np

from partialpool.model.design import Design, Predictor
from partialpool.model.nesting import level_within

_MOST_COLUMNS, _MOST_CELLS = 300, 20_000_000


def as_one_factor(data: Design) -> Design:
    """The groups are the finest factor's, and the other effects become covariates.

    Effects that are too many for that are left out. What they explain then looks like
    overdispersion, which errs towards allowing for it.
    """
    finest = max(data.factors, key=lambda factor: len(factor.labels))
    columns = list(data.fixed_matrix().T)
    room = min(_MOST_COLUMNS, _MOST_CELLS // data.row_count)
    for position, factor in enumerate(data.factors):
        for values in data.varying_matrix(position).T:
            is_absorbed = np.ptp(values) == 0 and level_within(finest, factor) is not None
            if not is_absorbed and len(columns) + len(factor.labels) <= room:
                columns += [values * (factor.index == at) for at in range(len(factor.labels))]
    covariates = tuple(Predictor("", values, float(values.mean())) for values in columns)
    return replace(data, factors=(finest,), lead=-1, covariates=covariates, coding=None)
