"""A design's rows as the table that a user would have saved."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.model.design import Design, ParsedTable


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
