"""The predictors of a model, as the checks look at them and as a formula would name them."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.coding import Variable
from partialpool.model.design import Design
from partialpool.model.formula.syntax import quoted


@dataclass(frozen=True)
class Suspect:
    column: str
    term: str  # in a formula, such as log(dose)
    values: Floats  # by row; for a category, its position
    categories: int  # 0 for a number
    varies_by: frozenset[int]  # the factors by which the model lets its effect differ


def _of_keys(rows: Design) -> list[Suspect]:
    found, last = [], frozenset([len(rows.factors) - 1])
    for column in dict.fromkeys(predictor.column for predictor in rows.predictors):
        own = [predictor for predictor in rows.predictors if predictor.column == column]
        values = sum((place * each.values for place, each in enumerate(own, 1)), np.zeros(1))
        count = 0 if own[0].level is None else len(own) + 1
        found.append(
            Suspect(
                column,
                quoted(column),
                values,
                count,
                last if own[0] is rows.varying else frozenset(),
            )
        )
    return found


def suspects(rows: Design) -> list[Suspect]:
    """One for each column of the user's. A curve such as poly(x, 2) counts as x."""
    if not (coding := rows.coding):
        return _of_keys(rows)
    parts, found = coding.parts(rows.inputs), {}
    varying = [frozenset().union(*map(coding.keys_of, columns)) for columns in coding.varying]

    def is_whole(variable: Variable) -> bool:
        return bool(variable.levels) or len(variable.parts) == len(variable.keys) == 1

    for at, variable in enumerate(coding.variables):
        for key, column in zip(variable.keys, variable.expression.columns, strict=True):
            term = variable.expression.written(True) if is_whole(variable) else quoted(column)
            values = (
                parts[at][:, 0] if is_whole(variable) and not variable.levels else rows.inputs[key]
            )
            factors = frozenset(factor for factor, keys in enumerate(varying) if key in keys)
            if key not in found or variable.expression.kind == "column":
                found[key] = Suspect(column, term, values, len(variable.levels), factors)
    return list(found.values())
