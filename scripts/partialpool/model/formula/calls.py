"""The functions that a formula may call, and the arguments that each takes."""

import difflib

from partialpool.model.formula.syntax import FormulaError, Node

ELEMENTWISE = ("I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos")
CATEGORIES = ("factor", "as.factor")
# The options after the first argument, with their defaults.
OPTIONS: dict[str, dict[str, int]] = {
    "scale": {"center": 1, "scale": 1},
    "poly": {"degree": 1, "raw": 0},
    "bs": {"df": 0, "degree": 3},
}
_SWITCHES = ("center", "scale", "raw")
_POSITIONAL = {"scale": ("center", "scale"), "poly": ("degree",), "bs": ("df",)}  # as in R
_LOGICAL = {"TRUE": 1, "FALSE": 0}
_MOST_COLUMNS = 20
_LONGEST = 120  # a deeper tree would exhaust Python's stack when a design is stored
_ALL = (*ELEMENTWISE, *OPTIONS, *CATEGORIES, "offset", "cbind")
_ELSEWHERE = {
    "offset": "offset() must be added as a term of its own, outside brackets with a bar.",
    "cbind": "cbind(successes, failures) belongs before the ~.",
    "se": "Give the column of standard errors as the key `se`.",
    "trials": "Give the column of trials as the key `trials`.",
    "C": "Write factor() for a column of categories.",
    "relevel": "Name the reference category with the key `reference`.",
    "ordered": "Write factor() for a predictor. An outcome's order is the key `categories`.",
    "as.numeric": "Leave it out: a column of numbers is read as numbers.",
    "interaction": "Write a:b for the combinations of a and b.",
    "ns": "Write bs() for a spline.",
    "s": "Write bs(x, df = 5) for a smooth curve.",
}


def number_of(node: Node) -> float:
    return float(_LOGICAL.get(node.value, node.value))


def _option(name: str, argument: Node) -> int:
    if name in _SWITCHES:
        # R's scale() would take a number as the centre or the scale itself.
        if argument.kind != "number" or argument.value not in _LOGICAL:
            cure = " For a centre or scale of your own, write I((x - 5) / 2)." * (name != "raw")
            raise FormulaError(argument.at, f"{name} must be TRUE or FALSE.{cure}")
        return _LOGICAL[argument.value]
    if argument.kind != "number" or number_of(argument) not in range(1, _MOST_COLUMNS + 1):
        raise FormulaError(argument.at, f"{name} must be a whole number from 1 to {_MOST_COLUMNS}.")
    return int(number_of(argument))


def options_of(call: Node) -> dict[str, int]:
    (first, *others), found = call.arguments, dict(OPTIONS.get(call.value, {}))
    named = [argument.keyword for argument in others]
    unnamed = (name for name in _POSITIONAL.get(call.value, ()) if name not in named)
    takes = " and ".join(f"{name} = ..." for name in found)
    fault = f"{call.value}() takes only {f'a column, then {takes}' if found else 'one argument'}."
    if first.keyword not in (None, "x"):
        raise FormulaError(first.at, fault)
    for argument in others:
        name = argument.keyword or next(unnamed, "")
        if name not in found or named.count(name) > 1:
            raise FormulaError(argument.at, fault)
        found[name] = _option(name, argument)
    if 0 < found.get("df", 0) < found.get("degree", 0):
        raise FormulaError(call.at, f"df must be at least the degree, {found['degree']}.")
    return found


def require_arithmetic(node: Node) -> None:
    """That it gives one number for each row."""
    if len(parts := list(node.walk())) > _LONGEST:
        raise FormulaError(node.at, f"One expression may have at most {_LONGEST} names and signs.")
    for part in parts:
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
