"""A formula's columns, coded afresh from the table by the names of the published parameters."""

import operator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.interpolate import BSpline

from partialpool.arrays import Floats, evenly_spaced
from partialpool.model.formula.calls import options_of
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Term
from partialpool.verify.audit.rows import MismatchError

_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "^": "pow", "<": "lt"}
_OPERATORS |= {">": "gt", "<=": "le", ">=": "ge", "==": "eq", "!=": "ne"}


@dataclass(frozen=True)
class Table:
    """The columns as numbers and as labels. `fitted` is the table that poly() and its like learn
    from, if this one has changed values."""

    numbers: dict[str, Floats]
    labels: dict[str, pd.Categorical[str]]
    size: Floats
    is_centred: bool = False
    fitted: Table | None = None

    def value(self, node: Node) -> Any:
        if node.kind == "column":
            return self.numbers[node.value]
        if node.kind == "number":
            return np.float64({"TRUE": 1, "FALSE": 0}.get(node.value, node.value))
        first, *others = (self.value(argument) for argument in node.arguments)
        if node.kind == "operator":
            return (
                getattr(operator, _OPERATORS[node.value])(*[0] * (not others), first, *others) * 1.0
            )
        if node.value in ("I", ""):
            return first
        if node.value not in ("scale", "poly", "bs"):
            return getattr(np, node.value)(first)
        return _transformed(node, first, (self.fitted or self).value(node.arguments[0]))

    def is_category(self, node: Node) -> bool:
        return node.is_a("call", "factor") or (
            node.kind == "column" and node.value not in self.numbers
        )

    def parts(self, node: Node) -> dict[str, Floats]:
        if self.is_category(node):
            name = node.columns[0]
            levels = pd.unique((self.fitted or self).labels[name][self.size > 0])
            return {
                f"{name}={level}": np.asarray(self.labels[name] == level) * 1.0 for level in levels
            }
        values = self.value(node).reshape(len(self.size), -1)
        if values.shape[1] > 1:
            return {f"{node.written()}{k + 1}": own for k, own in enumerate(values.T)}
        centre = np.average((self.fitted or self).value(node).ravel(), weights=self.size)
        return {node.written(): values[:, 0] - centre * self.is_centred}

    def columns(self, term: Term) -> dict[str, Floats]:
        """Every product of the variables' parts, with no category left out."""
        return {
            ":".join(name for name, _ in own) or "intercept": np.prod(
                [np.ones(len(self.size)), *(v for _, v in own)], axis=0
            )
            for own in product(*(self.parts(variable).items() for variable in term))
        }


def _transformed(node: Node, x: Floats, fitted: Floats) -> Floats:
    options = options_of(node)
    if node.value == "scale":
        centre = fitted.mean() * bool(options["center"])
        sd = np.linalg.norm(fitted - centre) / np.sqrt(len(fitted) - 1)
        return np.asarray((x - centre) / (sd if options["scale"] else 1))
    degree = options["degree"]
    if node.value == "bs":
        inner = np.quantile(fitted, np.linspace(0, 1, max(options["df"], degree) - degree + 2))
        knots = np.r_[[inner[0]] * degree, inner, [inner[-1]] * degree]
        return np.asarray(
            BSpline.design_matrix(x, knots, degree, extrapolate=True).toarray()[:, 1:]
        )
    if options["raw"]:
        return np.vander(x, degree + 1, increasing=True)[:, 1:]
    old, new = (
        np.polynomial.legendre.legvander(
            (2 * v - fitted.min() - fitted.max()) / np.ptp(fitted), degree
        )
        for v in (fitted, x)
    )
    triangle = np.linalg.qr(old, mode="r")
    return np.asarray((new @ np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:])


@dataclass(frozen=True)
class PlainColumn:
    name: str
    term: Term
    values: Floats


def published_columns(
    table: Table, terms: tuple[Term, ...], names: list[str], check: bool = True
) -> list[PlainColumn]:
    """Those of these terms that are among `names`, in their order. They must span all the terms."""
    found, left_out = {}, []
    for term in terms:
        for name, values in table.columns(term).items():
            if name in names:
                found[name] = PlainColumn(name, term, values)
            elif check:
                left_out.append(values)
    if left_out:
        rows = np.flatnonzero(table.size > 0)
        rows = rows[evenly_spaced(len(rows), 20_000)]
        kept = np.array([column.values[rows] for column in found.values()]).reshape(-1, len(rows)).T
        kept /= np.linalg.norm(kept, axis=0).clip(1e-300)
        others = np.transpose([values[rows] for values in left_out])
        if (
            np.linalg.norm(others - kept @ np.linalg.lstsq(kept, others, 1e-14)[0], axis=0)
            > 1e-6 * np.linalg.norm(others, axis=0)
        ).any():
            raise MismatchError("the published terms do not span the formula's")
    return [found[name] for name in names if name in found]
