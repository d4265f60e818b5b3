"""Any model's shared terms as a formula's, and the values that each predictor can be set to."""

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, cast

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.protocol import AnyEngine
from partialpool.model.coding import Coding, Column, Variable, category_key
from partialpool.model.description import INTERCEPT
from partialpool.model.design import Design
from partialpool.model.draws import State, coefficient_names, stacked
from partialpool.model.formula.syntax import Node

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

Setting = dict[str, float]  # the inputs that are given one value in every row
_QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Input:
    """One of the user's columns that has a shared term."""

    name: str
    is_discrete: bool  # a category, or a number with two values
    settings: dict[str, Setting]  # by label: its levels, the reference first, or its quartiles
    partners: tuple[str, ...]  # those that it interacts with


def coded(data: Design) -> tuple[Coding, dict[str, Floats]]:
    """The coding and its inputs. Keys have a column for each predictor, after the intercept."""
    if data.coding:
        return data.coding, data.inputs
    variables: list[Variable] = []
    columns, inputs = [Column(INTERCEPT, ())], {}
    for name, same in groupby(data.predictors, lambda predictor: predictor.column):
        own, node = list(same), Node("column", name)
        if own[0].level is None:
            columns.append(Column(name, ((len(variables), 0),)))
            variables.append(Variable(node, (name,), centre=own[0].centre))
            inputs[name] = own[0].values
            continue
        columns += [Column(p.name, ((len(variables), k),)) for k, p in enumerate(own, 1)]
        levels = (str(own[0].reference), *(str(p.level) for p in own))
        variables.append(Variable(node, levels, levels))
        inputs[category_key(name)] = np.asarray(sum(k * p.values for k, p in enumerate(own, 1)))
    return Coding(tuple(variables), {}, tuple(columns), ()), inputs


def coefficients(engine: AnyEngine, state: State) -> Floats:
    """Of the shared columns of `coded`, with shape (draws, columns)."""
    model = engine.model
    if model.formula:
        return cast("Multilevel", engine).locations.by_column(state)
    if model.by_coefficient:
        means = stacked(state, [f"mu[{column}]" for column in model.groups.columns])
    else:
        means = state["mu"] if "mu" in state else model.likelihood.link(state["rate"])
    return np.column_stack([means, stacked(state, coefficient_names(engine.data))])


def inputs_of(coding: Coding, inputs: dict[str, Floats], informed: Floats) -> list[Input]:
    """In the order of the terms. Only rows where `informed` is positive count."""
    names = [
        dict.fromkeys(
            name for at in c.variables for name in coding.variables[at].expression.columns
        )
        for c in coding.fixed
    ]
    categories = {
        variable.name: variable.levels for variable in coding.variables if variable.levels
    }
    found = []
    for name in dict.fromkeys(name for own in names for name in own):
        # A column may enter both as a category and as a number, and then both must move.
        own = {k: inputs[k][informed > 0] for k in (category_key(name), name) if k in inputs}
        values = own[category_key(name) if name in categories else name]
        distinct, rows = np.unique(values, return_index=True)
        is_discrete = name in categories or len(distinct) == 2
        if not is_discrete:
            quartiles = np.quantile(values, _QUARTILES, method="inverted_cdf")
            rows = rows[np.isin(distinct, quartiles)]
        settings = {}
        for row in rows:
            label = (
                categories[name][int(values[row])] if name in categories else f"{values[row]:.10g}"
            )
            settings[label] = {key: float(column[row]) for key, column in own.items()}
        partners = dict.fromkeys(n for both in names if name in both for n in both if n != name)
        if len(distinct) > 1:
            found.append(Input(name, is_discrete, settings, tuple(partners)))
    return found
