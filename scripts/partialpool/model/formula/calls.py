"""The functions that a formula may call, and the arguments that each takes."""

import difflib

from partialpool.model.formula.syntax import FormulaError, Node

ELEMENTWISE = ("I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos")
CATEGORIES = ("factor", "as.factor")
# The options after the first argument, in R's order, with their defaults.
OPTIONS: dict[str, dict[str, int]] = {
    "scale": {"center": 1, "scale": 1},
    "poly": {"degree": 1, "raw": 0},
    "bs": {"df": 0, "degree": 3},
}
_MOST_COLUMNS = 20
_ALL = (*ELEMENTWISE, *OPTIONS, *CATEGORIES, "offset", "cbind")
_ELSEWHERE = {
    "offset": "offset() must be added as a term of its own, outside brackets with a bar.",
    "cbind": "cbind(successes, failures) belongs before the ~.",
    "se": "Give the column of standard errors as the key `se`.",
    "trials": "Give the column of trials as the key `trials`.",
    "C": "Write factor() for a column of categories.",
    "ns": "Write bs() for a spline.",
    "s": "Write bs(x, df = 5) for a smooth curve.",
}


def number_of(node: Node) -> float:
    return float({"TRUE": 1, "FALSE": 0}.get(node.value, node.value))


def options_of(call: Node) -> dict[str, int]:
    found = dict(OPTIONS.get(call.value, {}))
    for place, argument in enumerate(call.arguments[1:]):
        name = argument.keyword or next(iter(list(found)[place:]), "")
        if name not in found:
            takes = f"a column, then {' and '.join(found)}" if found else "one argument"
            raise FormulaError(argument.at, f"{call.value}() takes only {takes}.")
        if argument.kind != "number" or number_of(argument) not in range(_MOST_COLUMNS + 1):
            wanted = f"a whole number up to {_MOST_COLUMNS}, TRUE or FALSE"
            raise FormulaError(argument.at, f"{name} must be {wanted}.")
        found[name] = int(number_of(argument))
    if found.get("degree") == 0 or 0 < found.get("df", 0) < found.get("degree", 0):
        raise FormulaError(call.at, "The degree must be at least 1, and df at least the degree.")
    return found


def require_arithmetic(node: Node) -> None:
    """That it gives one number for each row."""
    for part in node.walk():
        if part.is_a("operator", ":", "|", "||", "~"):
            raise FormulaError(part.at, f"{part.value} cannot stand inside a function.")
        if part.is_a("call", "poly", "bs", *CATEGORIES):
            raise FormulaError(part.at, f"{part.value}() must be a predictor by itself.")
        if part.kind == "call":
            _require_known(part)
    if not node.columns:
        raise FormulaError(node.at, "This names no column.")


def _require_known(call: Node) -> None:
    if call.value in _ELSEWHERE:
        raise FormulaError(call.at, _ELSEWHERE[call.value])
    if call.value not in _ALL:
        close = difflib.get_close_matches(call.value, _ALL, n=1)
        cure = f"Did you mean {close[0]}()?" if close else f"It has {', '.join(_ALL)}."
        raise FormulaError(call.at, f"A formula has no function {call.value}(). {cure}")
    options_of(call)


def require_predictor(node: Node) -> None:
    if node.is_a("call", "poly", "bs", *CATEGORIES):
        options_of(node)
        if node.value in CATEGORIES and node.arguments[0].kind != "column":
            raise FormulaError(node.arguments[0].at, "factor() takes the name of a column.")
        node = node.arguments[0]
    require_arithmetic(node)
