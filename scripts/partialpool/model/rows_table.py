"""A design's rows as the table that a user would have saved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.config.analysis import Reading
from partialpool.model.description import Model
from partialpool.model.design import Design, ParsedTable
from partialpool.model.formula.terms import parse_formula


def as_table(data: Design, model: Model) -> ParsedTable:
    """For rows that came from no file. Its own columns are in brackets, so that none clashes."""
    columns: dict[str, Floats | pd.Categorical[str]] = {}
    for term, factor in zip(model.terms, data.factors, strict=True):
        codes, labels = pd.factorize(np.array(factor.labels, dtype=object))
        columns[term.factor] = pd.Categorical.from_codes(codes[factor.index], pd.Index(labels))
    for name in dict.fromkeys(predictor.column for predictor in data.predictors):
        first, *others = (each for each in data.predictors if each.column == name)
        columns[name] = first.values
        if first.reference is not None:
            coded = (first, *others)
            codes = np.sum([k * each.values for k, each in enumerate(coded, 1)], axis=0, dtype=int)
            levels = pd.Index([first.reference, *(each.level for each in coded)])
            columns[name] = pd.Categorical.from_codes(codes, levels)
    risk = None if data.offset is None else 1 / (1 + np.exp(-data.offset))
    roles = {"outcome": data.outcome, "trials": data.size, "se": data.se, "expected": risk}
    given = {role: values for role, values in roles.items() if values is not None}
    columns |= {f"({role})": values for role, values in given.items()}
    centred = any(predictor.centre for predictor in data.predictors)
    return ParsedTable(columns, {role: f"({role})" for role in given} | {"center": centred})


def outcome_columns(keys: Reading, outcome: Floats, size: Floats) -> dict[str, Any]:
    """The columns from which these keys would read these outcomes, and any trials."""
    assert keys.outcome_columns
    name, failures, trials = keys.outcome_columns
    found: dict[str, Any] = {name: outcome}
    if keys.categories:
        labels = pd.Index(list(map(str, keys.categories)))
        found[name] = pd.Categorical.from_codes(outcome.astype(np.int64), labels)
    others = {failures: size - outcome, trials: size}
    return found | {column: values for column, values in others.items() if column}


def with_outcomes(table: ParsedTable, data: Design) -> ParsedTable:
    """A formula's table, with the outcomes of `data` in place of those that were read."""
    # The categories are listed, since the new outcomes may leave one of them empty.
    keys = table.keys | {"categories": list(data.categories), "success_value": None}
    columns = outcome_columns(Reading.model_validate(keys), data.outcome, data.size)
    name = next(iter(columns))
    numbers = {name: data.outcome} if data.categories else {}
    return replace(
        table, columns=table.columns | columns, keys=keys, numbers=table.numbers | numbers
    )


def as_frame(table: ParsedTable, model: Model) -> pd.DataFrame:
    """The columns of a formula's table that a file would hold: labels first, outcomes last."""
    keys, formula = Reading.model_validate(table.keys), parse_formula(str(model.formula))
    exposure = keys.exposure_in_formula
    names = [*formula.group_columns, *formula.predictors, *keys.check_trend]
    names += exposure.columns if exposure else [keys.exposure or ""]
    names += [name or "" for name in (keys.se, keys.variance, keys.expected)]
    names += [name or "" for name in keys.outcome_columns or ()]
    return pd.DataFrame({n: table.columns[n] for n in names if n})
