"""How a formula's predictors become the columns of a design, for the data and for any later rows.

A *variable* is what terms multiply: `x`, `log(x)`, `poly(x, 2)`, or a column of categories. It has
one or more *parts*, such as a category's indicator, and a *column* is a product of parts.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from partialpool.arrays import Floats
from partialpool.config.limits import MAX_CELLS, MAX_COVARIATES, MAX_VARYING
from partialpool.errors import UserError
from partialpool.model.description import INTERCEPT
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Bar, Formula, Term
from partialpool.model.formula.values import evaluate

# By row: each numeric predictor under its name, and each categorical one under `category_key` as
# the positions of its levels.
Inputs = Mapping[str, Floats]


def category_key(column: str) -> str:
    return f"factor({column})"


@dataclass(frozen=True)
class Variable:
    expression: Node
    parts: tuple[str, ...]  # their names
    levels: tuple[str, ...] = ()  # of a category, the reference first
    centre: float = 0.0  # subtracted from it, under the key `center`

    @property
    def name(self) -> str:
        return self.expression.columns[0] if self.levels else self.expression.written()

    @property
    def keys(self) -> tuple[str, ...]:
        """Those of the inputs that it is made of."""
        return (category_key(self.name),) if self.levels else self.expression.columns


@dataclass(frozen=True)
class Column:
    name: str
    parts: tuple[tuple[int, int], ...]  # a variable's position, and that of one of its parts
    block: int = 0  # the effects of one block of a factor are correlated

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(variable for variable, _ in self.parts)


@dataclass(frozen=True)
class Coding:
    variables: tuple[Variable, ...]
    learnt: dict[str, Floats]  # see `evaluate`
    fixed: tuple[Column, ...]  # those whose coefficients all groups share
    varying: tuple[tuple[Column, ...], ...]  # by factor
    aliased: tuple[Column, ...] = ()  # shared ones left out, as the rows cannot identify them

    def parts(self, inputs: Inputs, among: Collection[int] | None = None) -> dict[int, Floats]:
        """By the position of each variable, or of those `among`, with shape (rows, its parts)."""
        found: dict[int, Floats] = {}
        values: Any
        for position in range(len(self.variables)) if among is None else among:
            variable = self.variables[position]
            if variable.levels:
                values = inputs[variable.keys[0]][:, None] == np.arange(len(variable.levels))
            else:
                values = evaluate(variable.expression, inputs, self.learnt) - variable.centre
            found[position] = values if values.ndim == 2 else values[:, None]
        return found

    def matrix(self, inputs: Inputs, columns: Sequence[Column], count: int) -> Floats:
        """These columns for `count` rows."""
        used = {variable for column in columns for variable in column.variables}
        return multiplied(self.parts(inputs, used), columns, count)

    def keys_of(self, column: Column) -> frozenset[str]:
        return frozenset(key for at in column.variables for key in self.variables[at].keys)


def multiplied(parts: Mapping[int, Floats], columns: Sequence[Column], count: int) -> Floats:
    """Each column's product of those of its parts that are given."""
    found = np.ones((count, len(columns)), order="F")
    for values, column in zip(found.T, columns, strict=True):
        for variable, part in column.parts:
            if variable in parts:
                values *= parts[variable][:, part]
    return found


class _Coder:
    def __init__(self, formula: Formula, variables: Sequence[Variable], count: int) -> None:
        self.variables, self.count = variables, count
        self.position = {node: at for at, node in enumerate(formula.variables)}

    def _choices(self, terms: Sequence[Term]) -> Iterator[list[list[tuple[int, int]]]]:
        """For each term, the parts of each variable. As in R, a category loses its reference if
        an earlier term already covers the rest of this one. R takes x:z to cover x even if z is a
        number, and then leaves out a column that x:f needs."""
        earlier: list[set[int]] = []
        for term in terms:
            own, parts = [self.position[node] for node in term], []
            for at in own:
                rest, variable = set(own) - {at}, self.variables[at]
                covering = (
                    before
                    for before in earlier
                    if all(self.variables[extra].levels for extra in before - rest)
                )
                is_covered = any(rest <= before for before in covering)
                if variable.expression.is_comparison and not is_covered:
                    raise UserError(
                        f"formula: here R would give {variable.name} a column for TRUE and one for "
                        "FALSE. Add the intercept or the lower terms, or multiply the comparison "
                        "by 1 for a number."
                    )
                first = int(is_covered and bool(variable.levels))
                parts.append([(at, part) for part in range(first, len(variable.parts))])
            earlier.append(set(own))
            yield parts

    def _count(self, terms: Sequence[Term]) -> int:
        return sum(math.prod(map(len, parts)) for parts in self._choices(terms))

    def _require_room(self, total: int, most: int, what: str, cure: str) -> None:
        if total > most or total * self.count > MAX_CELLS:
            limit = f"{most}" if total > most else f"{MAX_CELLS:,} for their number times the rows"
            raise UserError(
                f"The model has {total:,} {what}, counting each category, and the limit is "
                f"{limit}. {cure}"
            )

    def _columns(self, terms: Sequence[Term]) -> list[Column]:
        return [
            Column(
                ":".join(self.variables[v].parts[p] for v, p in own[::-1]) or INTERCEPT, own[::-1]
            )
            for parts in self._choices(terms)
            for own in product(*parts[::-1])
        ]

    def fixed(self, terms: Sequence[Term]) -> tuple[Column, ...]:
        cure = "A column with many categories is better pooled, with (1 | column) in a formula."
        self._require_room(self._count(terms), MAX_COVARIATES + 1, "coefficients", cure)
        return tuple(self._columns(terms))

    def varying(self, bars: Sequence[Bar], factor: str) -> tuple[Column, ...]:
        total = sum(self._count(bar.terms) for bar in bars)
        cure = f"(1 | {factor}) + (1 | {factor}:column) lets many categories vary, with one sd."
        self._require_room(total, MAX_VARYING, f"terms that vary by {factor}", cure)
        found: list[Column] = []
        for bar in bars:
            first = len(found)
            for column in self._columns(bar.terms):
                found.append(replace(column, block=first if bar.correlated else len(found)))
        return tuple(found)


def learn_coding(
    formula: Formula,
    inputs: Inputs,
    levels: Mapping[str, tuple[str, ...]],
    count: int,
    centre_of: Callable[[Floats], float] | None = None,
) -> Coding:
    """`levels` are those of each categorical column, the reference first. `inputs` has a column's
    numbers only if the formula uses them."""
    learnt: dict[str, Floats] = {}

    def variable(node: Node) -> Variable:
        column, name = node.columns[0], node.written()
        if node.is_a("call", "factor") or (node.kind == "column" and column not in inputs):
            return Variable(
                node, tuple(f"{column}={own}" for own in levels[column]), levels[column]
            )
        values = evaluate(node, inputs, learnt)
        if values.ndim == 2 and values.shape[1] > 1:
            return Variable(node, tuple(f"{name}{k + 1}" for k in range(values.shape[1])))
        return Variable(node, (name,), centre=centre_of(values) if centre_of else 0.0)

    variables = tuple(map(variable, formula.variables))
    coder = _Coder(formula, variables, count)
    fixed = coder.fixed(formula.terms)
    varying = tuple(map(coder.varying, formula.bars.values(), formula.factors, strict=True))
    for columns in (fixed, *varying):
        names = [column.name for column in columns]
        for name in (name for name in names if names.count(name) > 1):
            raise UserError(f"Two terms would be named {name!r}. Drop or rename one.")
    return Coding(variables, learnt, fixed, varying)
