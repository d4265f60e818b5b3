"""predictions.csv: the terms of new groups, and new observations in new and known groups."""

from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, blocks, distinct_rows
from partialpool.checks.results import OBSERVATION
from partialpool.decisions.ratios import natural_columns
from partialpool.draws import affordable, draw_count
from partialpool.engines.analytic.mixture import summarise
from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.integrate.conditionals import Conditional
from partialpool.model.design import Cases, Design
from partialpool.model.draws import State
from partialpool.predict import moments
from partialpool.predict.cases import conditions, known_groups, new_groups
from partialpool.predict.formulas import formula_tables
from partialpool.results import SUMMARY_COLUMNS, Solution, Tables
from partialpool.tabulation import summarise_draws

_PARENT = "parent"  # the key of the parents' own summaries, beside the terms'
_MOST_EXACT = 2_000_000  # nodes × distinct new cases; past it, their draws stand


def _distinct(engine: Engine, cases: Cases) -> tuple[Ints, Ints]:
    """Cases with equal predictions are drawn once, and so get the same numbers."""
    of_unit = engine.unit_kinds[1][len(engine.data.parent_labels) :]
    group = np.where(cases.known_group < 0, -1, of_unit[cases.known_group])
    parent = [] if cases.known_parent is None else [cases.known_parent]
    return distinct_rows(
        group, *parent, *conditions(cases.rows, not engine.model.likelihood.is_count).values()
    )


def _by_draws(
    engine: Engine, state: State, cases: Cases, rng: np.random.Generator
) -> dict[str, Floats]:
    """A row of summaries per case: of its observation and, in a new group, of its terms."""
    count = cases.rows.row_count
    state = affordable(state, count)
    names = [term.name for term in engine.model.estimands]
    found = {name: np.full((count, 7), np.nan) for name in (*names, _PARENT, OBSERVATION)}
    for block in blocks(count, draw_count(state), engine.draw_block):
        rows = np.arange(block.start, block.stop)
        part = cases.separate(rows)
        effects = engine.draw_cases(state, part, rng)
        found[OBSERVATION][rows] = summarise_draws(
            engine.draw_outcomes(state, effects, part.rows, rng)
        )
        new = np.flatnonzero(part.known_group < 0)
        for name in names:
            found[name][rows[new]] = summarise_draws(effects[name][:, new - len(rows)])
        if part.known_parent is not None:
            found[_PARENT][rows[new]] = summarise_draws(effects[names[-1]][:, new])
    if engine.model.likelihood.is_count:
        found[OBSERVATION][:, 2:] = found[OBSERVATION][:, 2:].round()
    return found


def _exactly(engine: Engine, solution: Solution, cases: Cases, found: dict[str, Floats]) -> None:
    """Replace the new groups' terms by quadrature, where the engine has them in closed form."""
    rule, new = solution.rule, np.flatnonzero(cases.known_group < 0)
    if len(new) * len(rule.weights) > _MOST_EXACT:
        return

    def terms(rows: Design, nodes: Floats) -> dict[str, Conditional]:
        return engine.new_groups(nodes, rows) or {}

    if not len(new) or not terms(cases.separate(new[:1]).rows, rule.nodes[:1]):
        return
    smoother = smoother_for(engine, rule)
    for block in blocks(len(new), len(rule.weights) * engine.width):
        given_node = partial(terms, cases.separate(new[block]).rows)
        with np.errstate(all="ignore"):
            for name, quantity in smoother(given_node, rule.nodes).items():
                found[name][new[block]] = summarise(rule.weights, quantity)


def _blank_missing_moments(
    engine: Engine, tables: Tables, cases: Cases, found: dict[str, Floats]
) -> None:
    # The unit whose posterior a case rests on: its group, or else its parent, or else none.
    parents = len(engine.data.parent_labels)
    fallback = -1 if cases.known_parent is None else cases.known_parent
    unit = np.where(cases.known_group < 0, fallback, cases.known_group + parents)
    of_units = tables.groups[["mean", "sd"]].to_numpy().reshape(len(engine.model.estimands), -1, 2)
    found[OBSERVATION][:, :2] *= moments.of_noise(engine, tables.population)
    for term, known in zip(engine.model.estimands, of_units, strict=True):
        unseen = moments.of_new_group(engine, tables.population, term)
        exists = np.where(unit[:, None] < 0, unseen, 1 + 0 * known[unit])
        found[term.name][:, :2] *= exists
        if not engine.model.likelihood.has_trials:
            found[OBSERVATION][:, :2] *= exists
            found[_PARENT][:, :2] *= exists


def _table(
    engine: Engine,
    state: State,
    solution: Solution,
    cases: Cases,
    numbered: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """For each case in turn: its parent if that is new, its terms if they are, its observation."""
    count = cases.rows.row_count
    cases = cases.separate(np.arange(count))
    first, kind = _distinct(engine, cases)
    distinct = cases.separate(first)
    found = _by_draws(engine, state, distinct, rng)
    _exactly(engine, solution, distinct, found)
    _blank_missing_moments(engine, solution.tables, distinct, found)

    numbers = pd.array(np.arange(count) + 1 if numbered else [None] * count, dtype="Int64")
    labels = pd.DataFrame({"case": numbers, "group": cases.rows.labels})
    if cases.known_parent is not None:
        labels = labels.assign(
            level=2, parent=cases.rows.parent_labels, new_parent=cases.known_parent < 0
        )
    labels = labels.assign(
        new_group=cases.known_group < 0,
        parameter="",
        **conditions(cases.rows, not engine.model.likelihood.is_count),
    )

    def rows_of(key: str, parameter: str) -> pd.DataFrame:
        summaries = dict(zip(SUMMARY_COLUMNS, found[key][kind].T, strict=True))
        rows = labels.assign(parameter=parameter, **summaries)
        if parameter == OBSERVATION:
            return rows
        return rows.assign(**{name: np.nan for name in ("size", "se") if name in rows})

    parts = [rows_of(term.name, term.name)[labels["new_group"]] for term in engine.model.estimands]
    if cases.known_parent is not None:
        of_parents = rows_of(_PARENT, engine.model.estimands[-1].name)[labels["new_parent"]]
        parts.insert(0, of_parents.assign(group=of_parents["parent"], level=1, parent=""))
    parts.append(rows_of(OBSERVATION, OBSERVATION))
    return pd.concat([part for part in parts if len(part)]).sort_index(kind="stable")


def _tables(
    engine: Engine, state: State, solution: Solution, cases: Cases | None, rng: np.random.Generator
) -> list[pd.DataFrame]:
    parts = [_table(engine, state, solution, new_groups(engine), False, rng)]
    if cases is None:
        parts.append(_table(engine, state, solution, known_groups(engine), False, rng))
    elif cases.rows.row_count:
        parts.append(_table(engine, state, solution, cases, True, rng))
    return parts


def predict(
    engine: AnyEngine,
    state: State,
    solution: Solution,
    cases: Cases | None = None,
    *,
    natural_scale: str | None = None,
    seed: int,
) -> pd.DataFrame:
    """A typical new group, and then `cases` or, without them, an observation in each group."""
    rng = np.random.default_rng([seed, *b"predictions"])
    if isinstance(engine, Multilevel):
        parts = formula_tables(engine, state, solution.tables, cases, rng)
    else:
        parts = _tables(cast(Engine, engine), state, solution, cases, rng)
    table = pd.concat(parts, ignore_index=True)
    return table.assign(**natural_columns(table, natural_scale)) if natural_scale else table
