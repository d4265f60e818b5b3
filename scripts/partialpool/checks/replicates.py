"""Data sets that the fitted model could have produced: the same design, with new groups.

Reusing the fitted group effects would copy the data's own oddities into every replicate, and hide
a population of the wrong shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.draws import part_of, resized
from partialpool.engines.protocol import Engine
from partialpool.model.design import Cases, Design
from partialpool.model.draws import State
from partialpool.ragged import merge_equal_rows, sets_of

REPLICATES = 999
MOST_ROWS = 20_000
_PILOT = 200  # further replicates, which set the scale of residuals
_ROWS_EACH = 5  # that a group keeps, at least, when rows are sampled


@dataclass(frozen=True)
class CheckedRows:
    """The rows that are checked, group after group."""

    rows: Design
    groups: Ints  # their numbers in the whole data
    share: float  # of the rows that could have been checked


def choose_rows(engine: Engine, rng: np.random.Generator) -> CheckedRows:
    """Every row that has data or, if those are too many, a random few of each of many groups."""
    data = engine.data
    yes_or_no = engine.model.likelihood.has_trials and data.size.max() == 1
    if yes_or_no and not data.covariates and data.offset is None:
        data = merge_equal_rows(data)
    rows = np.flatnonzero(data.size > 0)
    usable = len(rows)
    if usable > MOST_ROWS:
        lengths = np.bincount(data.group[rows], minlength=data.group_count)
        order = rng.permutation(data.group_count)
        kept = order[np.minimum(lengths, _ROWS_EACH)[order].cumsum() <= MOST_ROWS]
        low, high = _ROWS_EACH, MOST_ROWS  # bisect for the most rows that each group may keep
        while low < high:
            most = (low + high + 1) // 2
            fits = np.minimum(lengths[kept], most).sum() <= MOST_ROWS
            low, high = (most, high) if fits else (low, most - 1)
        chance = np.zeros(data.group_count)
        chance[kept] = low / np.maximum(lengths[kept], 1)
        rows = rows[rng.random(usable) < chance[data.group[rows]]]
    chosen = data.take(rows[sets_of(data.group[rows]).items]).without_empty_levels()
    groups = np.unique(data.group[rows])
    return CheckedRows(chosen, groups, len(rows) / usable)


def replicate(
    engine: Engine, state: State, rows: Design, rng: np.random.Generator, count: int = REPLICATES
) -> Iterator[Floats]:
    """Outcomes by replicate and row, a few replicates at a time."""
    state = resized(state, count)
    unseen = Cases.unseen(rows)
    for block in blocks(count, rows.row_count):
        part = part_of(state, block)
        yield engine.draw_outcomes(part, engine.draw_cases(part, unseen, rng), rows, rng)


def pilot(engine: Engine, state: State, rows: Design, rng: np.random.Generator) -> Floats:
    return np.vstack(list(replicate(engine, state, rows, rng, _PILOT)))


def tail_areas(observed: Floats, replicated: Floats) -> tuple[Floats, Floats]:
    """By statistic, the share of all data sets, the real one among them, at or below and at or
    above the real one. Replicates run along the last axis."""
    slack = 1e-9 * np.abs(observed)[:, None] + 1e-12  # equal sums may differ by rounding
    gaps = replicated - observed[:, None]
    count = replicated.shape[1] + 1
    return (1 + (gaps <= slack).sum(axis=1)) / count, (1 + (gaps >= -slack).sum(axis=1)) / count
