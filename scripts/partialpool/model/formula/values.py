"""The numbers that an expression of a formula gives, for any rows."""

from collections.abc import Callable, Mapping

import numpy as np
lazy from scipy.interpolate import BSpline

from partialpool.arrays import Floats
from partialpool.errors import UserError
from partialpool.model.formula.calls import OPTIONS, number_of, options_of
from partialpool.model.formula.syntax import Node

_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sqrt", "exp")},
    **{"abs": np.abs, "sin": np.sin, "cos": np.cos, "I": np.positive, "": np.positive},
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal},
    **{"==": np.equal, "!=": np.not_equal},
}


def evaluate(node: Node, columns: Mapping[str, Floats], learnt: dict[str, Floats]) -> Floats:
    """With shape (rows,), or (rows, columns) for poly() and bs().

    Those two and scale() depend on the data as a whole. What they need is added to `learnt` on the
    first call, so that later rows are coded as the data were.
    """
    if node.kind == "column":
        return columns[node.value]
    if node.kind == "number":
        return np.array(number_of(node))
    if node.is_a("call", *OPTIONS):
        x, options, key = (
            evaluate(node.arguments[0], columns, learnt),
            options_of(node),
            node.written(),
        )
        learn, apply = _TRANSFORMS[node.value]
        if key not in learnt:
            if len(np.unique(x)) <= max(options.get("degree", 1), options.get("df", 1)):
                raise UserError(f"formula: {key} needs more distinct values than the data have.")
            learnt[key] = learn(x, options)
        return apply(x, learnt[key], options)
    values = [evaluate(argument, columns, learnt) for argument in node.arguments]
    if node.kind == "operator" and len(values) == 1:
        values.insert(0, np.array(0.0))
    with np.errstate(all="ignore"):
        return np.asarray(_FUNCTIONS[node.value](*values), dtype=np.float64)


def _learn_scale(x: Floats, options: dict[str, int]) -> Floats:
    centre = x.mean() * bool(options["center"])
    spread = np.sqrt(((x - centre) ** 2).sum() / (len(x) - 1))
    return np.array([centre, spread if options["scale"] else 1])


def _learn_polynomials(x: Floats, options: dict[str, int]) -> Floats:
    """The recurrence of the polynomials that are orthonormal over the rows:

    b[k+1] p[k+1] = (x − a[k]) p[k] − b[k] p[k−1], from p[0] = 1/b[0] (Stieltjes' procedure).
    """
    found = np.zeros((2, options["degree"] + 1))
    found[1, 0] = np.sqrt(len(x))
    before, now = np.zeros(len(x)), np.full(len(x), 1 / found[1, 0])
    for k in range(options["degree"]):
        found[0, k] = x @ now**2
        following = (x - found[0, k]) * now - found[1, k] * before
        found[1, k + 1] = np.linalg.norm(following)
        before, now = now, following / found[1, k + 1]
    return found


def _polynomials(x: Floats, recurrence: Floats, options: dict[str, int]) -> Floats:
    if options["raw"]:
        return x[:, None] ** np.arange(1, options["degree"] + 1)
    (a, b), found = recurrence, [np.zeros(len(x)), np.full(len(x), 1 / recurrence[1, 0])]
    for k in range(options["degree"]):
        found.append(((x - a[k]) * found[-1] - b[k] * found[-2]) / b[k + 1])
    return np.column_stack(found[2:])


def _learn_knots(x: Floats, options: dict[str, int]) -> Floats:
    """At evenly spaced quantiles, as in R's splines::bs."""
    degree = options["degree"]
    knots = np.quantile(x, np.linspace(0, 1, max(options["df"] - degree, 0) + 2))
    if not np.diff(knots).all():
        raise UserError(
            "formula: too many rows share a value for bs() to place its knots. Lower df."
        )
    return np.pad(knots, degree, mode="edge")


def _splines(x: Floats, knots: Floats, options: dict[str, int]) -> Floats:
    degree = options["degree"]
    return np.asarray(BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)(x))


def _scaled(x: Floats, constants: Floats, _: dict[str, int]) -> Floats:
    return np.asarray((x - constants[0]) / constants[1])


_TRANSFORMS: dict[str, tuple[Callable[..., Floats], Callable[..., Floats]]] = {
    "scale": (_learn_scale, _scaled),
    "poly": (_learn_polynomials, _polynomials),
    "bs": (_learn_knots, _splines),
}
