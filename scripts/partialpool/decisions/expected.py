"""Ratios of observed to expected counts, with the pooling and the doubt of the posterior."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, blocks, sum_by
from partialpool.decisions.ratios import REPORTED
from partialpool.draws import draw_count, part_of, resized
from partialpool.engines.count_rows import CountRows
from partialpool.engines.protocol import AnyEngine
from partialpool.model.coding import multiplied
from partialpool.model.draws import LATENT, State
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.ragged import merge_equal_rows, sets_of
from partialpool.results import SUMMARY_COLUMNS, Tables
from partialpool.tabulation import population_table, summarise_draws

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

OE_RATIO = "oe_ratio"
_MOST_TERMS = 1e8  # draws × rows
_FEWEST_DRAWS, _MOST_DRAWS = 400, 10_000


def counts_of_formula(panel: Multilevel, tables: Tables) -> pd.DataFrame | None:
    """By level of one factor: `observed`, `expected`, and perhaps `expected_outside`.

    A level is expected to have what its rows would, at the posterior medians, if its effects were
    0 and its traits average. One shift then makes all rows expect just what they observed.
    """
    data, mix = panel.data, panel.publisher.mix
    if not panel.model.likelihood.is_count:
        return None
    medians = {row.parameter: np.array([row.q50]) for row in tables.population.itertuples()}
    parts, coding = mix.mix_parts(data.inputs), mix.coding
    pieces = [(coding.fixed, panel.locations.by_column(cast("State", medians)))]
    for at in mix.others:
        rows = tables.groups[tables.groups["factor"] == panel.model.terms[at].factor]
        effects = rows["q50"].to_numpy().reshape(-1, len(data.factors[at].labels))
        pieces.append(
            (coding.varying[at], effects[: len(coding.varying[at])].T[data.factors[at].index])
        )
    linear = np.zeros(data.row_count) if data.offset is None else data.offset.copy()
    for columns, values in pieces:
        traits = multiplied(mix.traits, columns, data.group_count).mean(axis=0)
        linear += (multiplied(parts, columns, data.row_count) * values) @ traits
    likelihood = cast("CountLikelihood", replace(panel.model, dispersed=False).likelihood)
    counted = CountRows(likelihood, data.group, data.outcome, data.size, np.empty(0), linear)
    by_row = {"observed": data.outcome, "expected": counted.moments(counted.calibrated(linear))[0]}
    if data.table and (outside := data.table.keys.get("expected")):
        by_row["expected_outside"] = data.size * np.asarray(data.table.columns[outside])
    return pd.DataFrame({k: sum_by(data.group, v, data.group_count) for k, v in by_row.items()})


def observed_to_expected(
    engine: AnyEngine, state: State, counts: pd.DataFrame, rng: np.random.Generator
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
        effects = {LATENT: part[LATENT]} if rows.coding else engine.draw_units(part, units, rng)
        means = engine.standard.row_means(part, effects, rows)
        predicted[block] = sets.total(means * rows.size)
    found = [summarise_draws(predicted[:, k].astype(float)) for k in blocks(*predicted.shape[::-1])]
    if rows.parent is not None:
        of_parents = sum_by(rows.parent, predicted.T.astype(float), len(rows.parent_labels))
        found.insert(0, summarise_draws(of_parents.T))
    ratios = np.vstack(found) / np.where(expected > 0, expected, np.nan)[:, None]
    columns = {f"{OE_RATIO}_{name}": ratios[:, SUMMARY_COLUMNS.index(name)] for name in REPORTED}
    of_all = predicted.sum(axis=1, keepdims=True, dtype=np.float64) / expected.sum()
    return columns, population_table((OE_RATIO,), summarise_draws(of_all))[: int(has_outside)]
