"""The rows on which a formula is simulated: those of a file, or those that the config states.

Either way they pass through the ordinary reader, so they are coded, checked and audited as any
user's are. Until the outcomes are drawn, others stand in for them and set the default priors.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from partialpool.arrays import Floats, Ints
from partialpool.config.analysis import Reading
from partialpool.data import read_datasets
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.formula.terms import parse_formula
from partialpool.model.formula.values import evaluate
from partialpool.model.rows_table import outcome_columns
from partialpool.model.simulation_plan import SimulationPlan

if TYPE_CHECKING:
    from partialpool.data.files import Source


def _stand_ins(model: Model, size: Floats, categories: int, rng: np.random.Generator) -> Floats:
    """Outcomes whose linear predictor is about 0, and whose spread is about 1."""
    if categories:
        return (np.arange(len(size)) % categories).astype(np.float64)
    if model.likelihood.is_count:
        expected = size / 2 if model.likelihood.has_trials else size
        return np.floor(expected + rng.uniform(size=len(size)))
    return model.likelihood.mean(rng.standard_normal(len(size)))


def stated_table(model: Model, plan: SimulationPlan, rng: np.random.Generator) -> pd.DataFrame:
    """Every combination of the labels is a cell. Nesting needs nothing more, since the levels of
    `a/b` are the pairs of labels."""
    formula, each = parse_formula(str(model.formula)), round(plan.size)
    keys, names = Reading.model_validate(plan.reading), formula.group_columns
    *places, within = np.indices((*plan.groups, each)).reshape(len(names) + 1, -1)
    table: dict[str, ArrayLike] = {}
    for name, count, place in zip(names, plan.groups, places, strict=True):
        labels = [f"{name}{number:0{len(str(count))}}" for number in range(1, count + 1)]
        table[name] = np.array(labels, dtype=object)[place]

    def turn_of(per: str | None) -> Ints:
        """Each row's number within its cell, or the number of its level of `per`."""
        if per is None:
            # A cell starts where its neighbours stop, as in a Latin square, so that values are
            # balanced over every factor even if a cell has room for only some of them.
            return np.asarray(within + each * sum(places))
        factor = min((columns for columns in formula.bars if per in columns), key=len)
        own = sorted(map(names.index, factor))
        return np.asarray(
            np.ravel_multi_index([places[at] for at in own], [plan.groups[at] for at in own])
        )

    periods: dict[str | None, int] = {}  # lists with the same `per` make every combination
    for name, column in plan.columns.items():
        turn, period = turn_of(column.per), periods.get(column.per, 1)
        if column.values:
            table[name] = np.array(column.values)[turn // period % len(column.values)]
            periods[column.per] = period * len(column.values)
        else:
            turn = turn if column.per else np.arange(len(turn))
            table[name] = rng.normal(column.mean, column.sd, turn.max() + 1)[turn]
    size = np.full(len(within), float(plan.trials))
    if exposure := keys.exposure_in_formula:
        size = evaluate(exposure, {c: np.asarray(table[c]) for c in exposure.columns}, {})
    elif keys.exposure:
        size = np.asarray(table[keys.exposure])
    outcome = _stand_ins(model, size, len(keys.categories), rng)
    return pd.DataFrame(table | outcome_columns(keys, outcome, size))


def stated_design(model: Model, plan: SimulationPlan, rng: np.random.Generator) -> Design:
    table = stated_table(model, plan, rng)
    extremes = table.select_dtypes("number").agg(["min", "max"]).to_numpy().ravel()
    # Nothing in such a table is a total, or a code for a missing value.
    keys = {"data": "the simulated design", "total_row": "keep", "not_missing": extremes.tolist()}
    return read_design(model, plan.reading | keys, table)


def read_design(model: Model, keys: dict[str, Any], source: Source | None) -> Design:
    """Outcomes that are about to be replaced do not decide whether counts are overdispersed."""
    is_count = model.likelihood.is_count
    data = read_datasets(keys | {"dispersion": False} if is_count else keys, source)[()]
    if isinstance(data, UserError):
        raise data
    if not (is_count and keys.get("dispersion") is True):
        return data
    if model.likelihood.has_trials and data.size.max() <= 1:
        raise UserError("`dispersion: true` needs rows of several trials.")
    return replace(data, overdispersed=True)
