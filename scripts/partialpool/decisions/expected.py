"""Ratios of observed to expected counts, with the pooling and the doubt of the posterior."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, blocks, sum_by
from partialpool.decisions.ratios import REPORTED
from partialpool.draws import draw_count, part_of, resized
from partialpool.engines.protocol import Engine
from partialpool.model.draws import State
from partialpool.ragged import merge_equal_rows, sets_of
from partialpool.results import SUMMARY_COLUMNS
from partialpool.tabulation import population_table, summarise_draws

OE_RATIO = "oe_ratio"
_MOST_TERMS = 1e8  # draws × rows
_FEWEST_DRAWS, _MOST_DRAWS = 400, 10_000


def observed_to_expected(
    engine: Engine, state: State, counts: pd.DataFrame, rng: np.random.Generator
) -> tuple[dict[str, Floats], pd.DataFrame]:
    """Each unit's columns, and population.csv's row for all the rows if an outside model has one.

    The numerator is the count that the fitted model predicts for the unit on its own cases, so a
    small group's ratio is pooled like its rate. The denominator is the outside model's expected
    count or, without one, that of a typical group.
    """
    rows, has_outside = merge_equal_rows(engine.data), "expected_outside" in counts
    expected = counts["expected_outside" if has_outside else "expected"].to_numpy()
    most = int(np.clip(_MOST_TERMS / rows.row_count, _FEWEST_DRAWS, _MOST_DRAWS))
    state, sets = resized(state, min(most, draw_count(state))), sets_of(rows.group)
    units = np.arange(len(expected))
    predicted = np.empty((draw_count(state), rows.group_count), dtype=np.float32)
    for block in blocks(len(predicted), rows.row_count, engine.draw_block):
        part = part_of(state, block)
        means = engine.standard.row_means(part, engine.draw_units(part, units, rng), rows)
        predicted[block] = sets.total(means * rows.size)
    found = [summarise_draws(predicted[:, k].astype(float)) for k in blocks(*predicted.shape[::-1])]
    if rows.parent is not None:
        of_parents = sum_by(rows.parent, predicted.T.astype(float), len(rows.parent_labels))
        found.insert(0, summarise_draws(of_parents.T))
    ratios = np.vstack(found) / np.where(expected > 0, expected, np.nan)[:, None]
    columns = {f"{OE_RATIO}_{name}": ratios[:, SUMMARY_COLUMNS.index(name)] for name in REPORTED}
    of_all = predicted.sum(axis=1, keepdims=True, dtype=np.float64) / expected.sum()
    return columns, population_table((OE_RATIO,), summarise_draws(of_all))[: int(has_outside)]
