"""A formula's design as designs of one factor with covariates, for the test of overdispersion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows
from partialpool.model.design import Design, Factor, Predictor
from partialpool.model.nesting import by_level, level_within

_MOST_EFFECTS = 100  # that become covariates in one part
# The ratio of variances is then known far more closely than the least that matters.
_ENOUGH_ROWS = 100_000


def one_factor_parts(data: Design) -> Iterator[Design]:
    """The groups are the finest factor's, and every other effect becomes a covariate.

    An effect that was left out would look like overdispersion. So where there are many, the rows
    are cut into parts that each hold a few levels of every factor. That costs only some power.
    """
    finest = max(data.factors, key=lambda factor: len(factor.labels))
    varying: list[tuple[Factor, list[Floats]]] = []
    for position, factor in enumerate(data.factors):
        is_around = level_within(finest, factor) is not None
        # The groups' own rates already cover what is constant within each of them.
        columns = data.varying_matrix(position).T
        if own := [z for z in columns if not is_around or by_level(finest, z) is None]:
            varying.append((factor, own))
    keys: list[Ints] = [np.zeros(data.row_count, np.int64)]
    room = _MOST_EFFECTS
    varying.sort(key=lambda pair: len(pair[0].labels))
    for done, (factor, own) in enumerate(varying):
        levels = min(max(room // (len(varying) - done) // len(own), 1), len(factor.labels))
        keys.append(factor.index // levels)
        room -= levels * len(own)
    part = distinct_rows(*keys)[1]
    parts = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
    left = _ENOUGH_ROWS
    for rows in parts:
        # In a long part, whole groups are kept, since a single row shows nothing.
        rows = rows[np.argsort(finest.index[rows], kind="stable")][:_ENOUGH_ROWS]
        if (rows := rows[data.size[rows] > 0]).size:
            yield _part(data, rows, finest, varying)
        if (left := left - len(rows)) <= 0:
            return


def _part(
    data: Design, rows: Ints, groups: Factor, varying: list[tuple[Factor, list[Floats]]]
) -> Design:
    own = replace(data, factors=(groups,), lead=-1).take(rows).without_empty_levels()
    columns = [x - x.mean() for x in own.fixed_matrix().T if np.ptp(x)]
    for factor, values in varying:
        index = factor.index[rows]
        columns += [z[rows] * (index == level) for z in values for level in np.unique(index)]
    return replace(own, covariates=tuple(Predictor("", x) for x in columns), coding=None)
