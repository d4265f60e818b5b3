"""Cases for a formula: any mix of seen and new levels, and predictors coded as the data's were."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from partialpool.arrays import Bools, Floats, Ints, distinct_rows
from partialpool.config.analysis import Reading
from partialpool.data import outcomes
from partialpool.data.case_rows import (
    case_keys,
    case_sizes,
    category_places,
    is_blank,
    own_labels,
    positions_among,
    read_rows,
)
from partialpool.data.files import Source
from partialpool.data.formulas import offset_of, require_finite
from partialpool.data.numbers import Numbers
from partialpool.data.roles import model_of_keys, with_roles
from partialpool.data.rows import Rows
from partialpool.model.coding import category_key, learn_coding
from partialpool.model.design import Cases, Design, Factor
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Formula, parse_formula
from partialpool.model.formula.values import evaluate
from partialpool.model.keys import as_formula
from partialpool.model.nesting import level_within


def read_formula_cases(
    source: Source, given: Reading, data: Design, by_values: Sequence[str]
) -> Cases:
    assert data.coding
    formula, keys = _formula_of(given), case_keys(with_roles(given), data)
    if formula.failures and not given.trials:
        keys = keys.model_copy(update={"trials": _trials_column(formula)})
    levels = {v.name: v.levels for v in data.coding.variables if v.levels}
    numbers = [name for name in formula.predictors if name in data.inputs]
    exposure = given.exposure_in_formula
    computed = exposure if exposure and exposure.kind != "column" else None
    needed = [*numbers, *(computed.columns if computed else ())]
    rows = read_rows(source, keys, data, by_values, needed, list(levels))
    if computed:
        rows = _with_exposure(rows, computed)

    inputs = {name: rows.values(name) for name in numbers}
    for name, own in levels.items():
        inputs[category_key(name)] = category_places(rows, name, own).astype(np.float64)
    if len(rows):
        require_finite(rows, formula, inputs, data.coding.learnt)
        _require_estimable(rows, formula, inputs, data)
    size, se, notes = case_sizes(rows, data)
    factors, known = zip(
        *(_levels(rows, formula, data, at) for at in range(len(data.factors))), strict=True
    )
    cases = Design(
        factors,
        outcome=np.full(len(size), np.nan),
        size=size,
        se=se,
        offset=outcomes.offsets(rows),
        notes=rows.notes + notes + _beyond_the_data(inputs, data),
        coding=data.coding,
        inputs=inputs,
        lead=data.lead,
        categories=data.categories,
    )
    return Cases(replace(cases, offset=offset_of(formula, cases)), known)


def _formula_of(keys: Reading) -> Formula:
    if keys.formula:
        return keys.parsed_formula
    model = model_of_keys(keys)
    return parse_formula(str(model.formula or as_formula(model).formula))


def _trials_column(formula: Formula) -> str:
    """The n of cbind(y, n - y). A case has no successes and failures to add up."""
    match formula.failures:
        case Node("operator", "-", [Node("column", total), taken]) if taken == formula.response:
            return total
    return "trials"


def _with_exposure(rows: Rows, node: Node) -> Rows:
    values = evaluate(node, {name: rows.values(name) for name in node.columns}, {})
    fault = f"leaves {node.written()} with no finite value. Correct it."
    rows.refuse(~np.isfinite(values), node.columns[0], fault)
    return replace(rows, numbers=rows.numbers | {node.written(): Numbers(values)})


def _require_estimable(
    rows: Rows, formula: Formula, inputs: dict[str, Floats], data: Design
) -> None:
    """Where the fit dropped a column, such a case would get whatever the reference category makes
    of it. In the data that column follows from the others, so it must do so in a case too."""
    assert data.coding
    coding, informed = data.coding, data.size > 0
    levels = {variable.name: variable.levels for variable in coding.variables}
    written = learn_coding(formula, data.inputs, levels, data.row_count).fixed
    if not (dropped := [column for column in written if column not in coding.fixed]):
        return
    kept, lost = (
        coding.matrix(data.inputs, own, data.row_count)[informed] for own in (coding.fixed, dropped)
    )
    units = np.abs(kept).max(axis=0)
    implied = (
        coding.matrix(inputs, coding.fixed, len(rows))
        / units
        @ np.linalg.lstsq(kept / units, lost)[0]
    )
    actual = coding.matrix(inputs, dropped, len(rows))
    faulty = np.abs(actual - implied) > 1e-6 * (np.abs(lost).max(axis=0) + np.abs(actual) + 1e-3)
    for column, own in zip(dropped, faulty.T, strict=True):
        variables = [coding.variables[at] for at in column.variables]
        name = next(variable.name for variable in variables if variable.levels)
        others = " and ".join(repr(v.name) for v in variables if v.name != name)
        rows.refuse(
            own,
            name,
            f"never has this {others} in the fitted data, so the model cannot predict for it.",
        )


def _beyond_the_data(inputs: dict[str, Floats], data: Design) -> tuple[str, ...]:
    assert data.coding
    curves = [v for v in data.coding.variables if len(v.parts) > 1 and not v.levels]
    return tuple(
        f"Some cases have {key} outside the data's range, {low:.6g} to {high:.6g}, where the curve "
        f"of {curve.name} is a guess."
        for curve in curves
        for key in curve.keys
        for low, high in [(data.inputs[key].min(), data.inputs[key].max())]
        if ((inputs[key] < low) | (inputs[key] > high)).any()
    )


def _fitted_labels(data: Design, columns: tuple[str, ...], at: int) -> list[tuple[str, ...]]:
    """For each level of a factor, its label in each of the factor's columns."""
    factor = data.factors[at]
    if data.table is None or len(columns) == 1:
        return [tuple(label.split(":", len(columns) - 1)) for label in factor.labels]
    first = np.unique(factor.index, return_index=True)[1]  # a label may itself hold a colon
    return list(zip(*(pd.Series(data.table.columns[name][first]) for name in columns), strict=True))


def _levels(rows: Rows, formula: Formula, data: Design, at: int) -> tuple[Factor, Ints]:
    """The cases' own levels of one factor, and each one's number in the data, or −1."""
    columns = list(formula.bars)[at]
    fitted = _fitted_labels(data, columns, at)
    codes, spellings = [], []
    for name, in_data in zip(columns, zip(*fitted, strict=True), strict=True):
        taken = list(dict.fromkeys(in_data))
        labels = own_labels(rows, name, taken)
        places = positions_among(rows, name, labels.texts, taken)
        if name == columns[-1]:
            _refuse_orphans(rows, formula, data, name, places[labels.codes] >= 0)
        codes.append(labels.codes.astype(np.int64))
        spellings.append(
            [taken[p] if p >= 0 else t for p, t in zip(places, labels.texts, strict=True)]
        )
    first, index = distinct_rows(*codes)
    own = [tuple(texts[c[row]] for texts, c in zip(spellings, codes, strict=True)) for row in first]
    numbers = {parts: number for number, parts in enumerate(fitted)}
    known = np.array([numbers.get(parts, -1) for parts in own], dtype=np.int64)
    return Factor(tuple(":".join(parts) for parts in own), index), known


def _refuse_orphans(rows: Rows, formula: Formula, data: Design, name: str, is_seen: Bools) -> None:
    """A label of the data that names no level without those of the factors around it."""
    if name in formula.predictors:
        return
    pairs = list(zip(formula.bars, data.factors, strict=True))
    needs = [
        [c for around, outer in pairs if level_within(factor, outer) is not None for c in around]
        for columns, factor in pairs
        if name in columns
    ]
    lacking = [np.array([is_blank(rows, column) for column in need]) for need in needs]
    orphans = is_seen & np.all([own.any(axis=0) for own in lacking], axis=0)
    if orphans.any():
        absent = needs[0][int(lacking[0][:, orphans.argmax()].argmax())]
        rows.refuse(orphans, name, f"needs its {absent!r} too.")
