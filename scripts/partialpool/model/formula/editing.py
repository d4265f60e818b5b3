"""A formula's text with a term more, for advice that can be pasted into a config."""

from collections.abc import Mapping, Sequence

from partialpool.model.formula.syntax import Node, parse_tree, quoted
from partialpool.model.formula.terms import Bar, parse_formula


def _apart(node: Node) -> tuple[str, list[str]]:
    """The right-hand side's shared terms, and its bars."""
    if node.kind == "brackets" and node.arguments[0].is_a("operator", "|", "||"):
        return "", [node.written(True)]
    if node.kind == "brackets":
        shared, bars = _apart(node.arguments[0])
        return shared and f"({shared})", bars
    if node.is_a("operator", "+", "-") and len(node.arguments) == 2:
        (left, first), (right, second) = map(_apart, node.arguments)
        joined = f"{left} {node.value} {right}".strip().removeprefix("+ ") if right else left
        return joined, first + second
    return node.written(True), []


def factor_text(columns: Sequence[str]) -> str:
    return ":".join(map(quoted, columns))


def _bar(bar: Bar, columns: Sequence[str], more: Sequence[str]) -> str:
    terms = [":".join(node.written(True) for node in term) for term in bar.terms if term]
    terms = ["0"] * (() not in bar.terms) + terms + list(more)
    return f"({' + '.join(terms) or 1} {'|' if bar.correlated else '||'} {factor_text(columns)})"


def edited(
    text: str,
    *,
    response: str | None = None,
    shared: Sequence[str] = (),
    slopes: Mapping[int, Sequence[str]] | None = None,
    factors: Sequence[str] = (),
) -> str:
    """With another `response`, more `shared` terms, more `slopes` by the position of their factor,
    and intercepts that vary by more `factors`. All these are given as a formula writes them."""
    outcome, right = parse_tree(text).arguments
    fixed, bars = _apart(right)
    if slopes:
        bars = [
            _bar(bar, columns, () if place else slopes.get(at, ()))
            for at, (columns, own) in enumerate(parse_formula(text).bars.items())
            for place, bar in enumerate(own)
        ]
    terms = [*filter(None, [fixed]), *shared, *bars, *(f"(1 | {factor})" for factor in factors)]
    return f"{response or outcome.written(True)} ~ {' + '.join(terms)}"
