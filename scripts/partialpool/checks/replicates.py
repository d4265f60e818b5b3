"""Data sets that the fitted model could have produced: the same design, with new groups.

Reusing the fitted group effects would copy the data's own oddities into every replicate, and hide
a population of the wrong shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.draws import part_of, resized
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.draws import LATENT, State
from partialpool.ragged import merge_equal_rows, sets_of

REPLICATES = 999
MOST_ROWS = 20_000
_PILOT = 200  # further replicates, which set the scale of residuals
_ROWS_EACH = 5  # that a group keeps, at least, when rows are sampled


@dataclass(frozen=True)
class CheckedRows:
    """The rows that are checked, group after group."""

    rows: Design
    levels: list[Ints]  # by factor: the numbers of their levels in the whole data
    share: float  # of the rows that could have been checked


def strictness(model: Model) -> int:
    """How many times as much evidence a flag needs. A group's level and slope make two sets of
    checks, and each further two would add as many false flags again."""
    return (sum(len(term.columns) for term in model.terms) + 1) // 2


def replicate_count(model: Model) -> int:
    return (REPLICATES + 1) * strictness(model) - 1


def _finest(data: Design) -> int:
    """The factor with the most levels, among those whose levels have two rows on average."""
    counts = np.array([len(factor.labels) for factor in data.factors])
    return int(np.where(2 * counts <= data.row_count, counts, -counts).argmax())


def choose_rows(engine: AnyEngine, rng: np.random.Generator) -> CheckedRows:
    """Every row that has data or, if those are too many, a random few of each of many groups."""
    data, most_rows = engine.data, MOST_ROWS // min(strictness(engine.model), 4)
    yes_or_no = engine.model.likelihood.has_trials and data.size.max() == 1
    if data.coding:
        data = replace(data, lead=_finest(data))
    elif yes_or_no and not data.covariates and data.offset is None:
        data = merge_equal_rows(data)
    rows = np.flatnonzero(data.size > 0)
    usable = len(rows)
    if usable > most_rows:
        lengths = np.bincount(data.group[rows], minlength=data.group_count)
        order = rng.permutation(data.group_count)
        kept = order[np.minimum(lengths, _ROWS_EACH)[order].cumsum() <= most_rows]
        low, high = _ROWS_EACH, most_rows  # bisect for the most rows that each group may keep
        while low < high:
            most = (low + high + 1) // 2
            fits = np.minimum(lengths[kept], most).sum() <= most_rows
            low, high = (most, high) if fits else (low, most - 1)
        chance = np.zeros(data.group_count)
        chance[kept] = low / np.maximum(lengths[kept], 1)
        rows = rows[rng.random(usable) < chance[data.group[rows]]]
    rows = rows[sets_of(data.group[rows]).items]
    levels = [np.unique(factor.index[rows]) for factor in data.factors]
    return CheckedRows(data.take(rows).without_empty_levels(), levels, len(rows) / usable)


def replicate(
    engine: AnyEngine, state: State, rows: Design, rng: np.random.Generator, count: int
) -> Iterator[Floats]:
    """Outcomes by replicate and row, a few replicates at a time."""
    if engine.model.formula:  # whose fitted effects may be very many, and play no part
        state = {name: values for name, values in state.items() if name != LATENT}
    state = resized(state, count)
    unseen = Cases.unseen(rows)
    for block in blocks(count, rows.row_count):
        part = part_of(state, block)
        yield engine.draw_outcomes(part, engine.draw_cases(part, unseen, rng), rows, rng)


def pilot(engine: AnyEngine, state: State, rows: Design, rng: np.random.Generator) -> Floats:
    return np.vstack(list(replicate(engine, state, rows, rng, _PILOT)))


def tail_areas(observed: Floats, replicated: Floats) -> tuple[Floats, Floats]:
    """By statistic, the share of all data sets, the real one among them, at or below and at or
    above the real one. Replicates run along the last axis."""
    slack = 1e-9 * np.abs(observed)[:, None] + 1e-12  # equal sums may differ by rounding
    gaps = replicated - observed[:, None]
    count = replicated.shape[1] + 1
    return (1 + (gaps <= slack).sum(axis=1)) / count, (1 + (gaps >= -slack).sum(axis=1)) / count
