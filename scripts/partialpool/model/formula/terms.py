"""What a formula's tree means: its outcome, its shared terms, and the terms that vary by factor.

The algebra is that of Wilkinson and Rogers (1973, "Symbolic description of factorial models for
analysis of variance"), with the bars of lme4 (Bates et al. 2015, table 2).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from partialpool.model.formula import calls
from partialpool.model.formula.syntax import FormulaError, Node, parse_tree

Term = tuple[Node, ...]  # the variables that it multiplies; none for the intercept
_MOST_TERMS = 200


@dataclass(frozen=True)
class Bar:
    """One `(terms | factor)`."""

    terms: tuple[Term, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    response: Node  # the outcome, or the successes
    failures: Node | None
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    bars: dict[tuple[str, ...], tuple[Bar, ...]]  # by the columns whose labels make the factor

    @property
    def variables(self) -> tuple[Node, ...]:
        varying = (term for bars in self.bars.values() for bar in bars for term in bar.terms)
        return _distinct(variable for term in (*self.terms, *varying) for variable in term)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the variables and offsets are made of."""
        nodes = (*self.variables, *self.offsets)
        return tuple(dict.fromkeys(column for node in nodes for column in node.columns))

    @property
    def categories(self) -> tuple[str, ...]:
        """The columns that factor() is called on."""
        return tuple(v.columns[0] for v in self.variables if v.is_a("call", "factor"))

    @property
    def bare(self) -> tuple[str, ...]:
        """The columns that are variables as they stand."""
        return tuple(v.value for v in self.variables if v.kind == "column")

    @property
    def in_arithmetic(self) -> tuple[str, ...]:
        """The predictors that must be numbers."""
        computed = [v for v in self.variables if v.kind == "call" and v.value != "factor"]
        return tuple(column for node in (*computed, *self.offsets) for column in node.columns)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return (*self.response.columns, *(self.failures.columns if self.failures else ()))

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for factor in self.bars for column in factor))

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(":".join(columns) for columns in self.bars)


def _distinct(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(dict.fromkeys(nodes))


@dataclass
class _Sum:
    terms: list[frozenset[Node]] = field(default_factory=list)
    intercept: bool | None = None  # None if nothing is said of it
    apart: list[Node] = field(default_factory=list)  # bars and offsets


def _products(left: list[frozenset[Node]], right: list[frozenset[Node]]) -> list[frozenset[Node]]:
    return [a | b for a in left for b in right]


def _operate(node: Node) -> _Sum:
    *first, last = node.arguments
    left, sign = _expand(first[0]) if first else _Sum(), node.value
    right = _Sum() if sign == "^" else _expand(last)
    if sign != "+" and (stray := right.apart + left.apart * (sign != "-")):
        raise FormulaError(stray[0].at, "Join this to the other terms with +.")
    if sign in "+-":
        said = None if right.intercept is None else right.intercept == (sign == "+")
        kept = [term for term in left.terms if sign == "+" or term not in right.terms]
        intercept = left.intercept if said is None else said
        return _Sum(kept + right.terms * (sign == "+"), intercept, left.apart + right.apart)
    if not left.terms or not (right.terms or sign == "^"):
        raise FormulaError(node.at, f"{sign} joins columns here. Put arithmetic inside I().")
    intercept = left.intercept if right.intercept is None else right.intercept
    if sign == ":":
        return _Sum(_products(left.terms, right.terms), intercept)
    if sign == "*":
        return _Sum(left.terms + right.terms + _products(left.terms, right.terms), intercept)
    if sign == "/":
        inside = _products([frozenset().union(*left.terms)], right.terms)
        return _Sum(left.terms + inside, intercept)
    if not (last.kind == "number" and last.value.isdigit() and 0 < int(last.value) < 10):
        raise FormulaError(last.at, "A power of terms must be a whole number from 1 to 9.")
    if len(left.terms) == 1:  # R would drop the power in silence
        raise FormulaError(node.at, f"For a power of a column, write I({node.written(True)}).")
    terms = left.terms
    for _ in range(int(last.value) - 1):
        terms = list(dict.fromkeys(_products(left.terms, terms)))[: _MOST_TERMS + 1]
    return _Sum(terms, intercept)


def _expand(node: Node) -> _Sum:
    if node.kind == "brackets":
        inner = node.arguments[0]
        return _Sum(apart=[inner]) if inner.is_a("operator", "|", "||") else _expand(inner)
    if node.kind == "number":
        if node.value not in ("0", "1"):
            raise FormulaError(node.at, "Only 0 and 1 can be terms. Put arithmetic inside I().")
        return _Sum(intercept=node.value == "1")
    if node.is_a("call", "offset"):
        calls.options_of(node)
        calls.require_arithmetic(node.arguments[0])
        return _Sum(apart=[node])
    if node.kind != "operator":
        calls.require_predictor(node)
        return _Sum([frozenset([replace(node, value="factor") if _is_factor(node) else node])])
    if node.value not in ("+", "-", "*", "/", ":", "^"):
        cures = dict.fromkeys(("|", "||"), "Put a varying term in brackets, as in (1 | school).")
        cures["~"] = "A formula has one ~."
        raise FormulaError(node.at, cures.get(node.value, "Put a comparison inside I()."))
    found = _operate(node)
    found.terms = list(dict.fromkeys(found.terms))
    if len(found.terms) > _MOST_TERMS:
        raise FormulaError(node.at, f"This makes more than {_MOST_TERMS} terms.")
    return found


def _is_factor(node: Node) -> bool:
    return node.is_a("call", *calls.CATEGORIES)


def _ordered(found: _Sum) -> tuple[Term, ...]:
    """As R has them: by their number of variables, and each one's variables as first written."""
    first: dict[Node, int] = {}
    for variable in (variable for term in found.terms for variable in term):
        first[variable] = min(first.get(variable, variable.at), variable.at)
    terms = [tuple(sorted(term, key=first.__getitem__)) for term in sorted(found.terms, key=len)]
    return tuple(terms if found.intercept is False else [(), *terms])


def _factors(node: Node) -> Iterator[tuple[str, ...]]:
    found = _expand(node)
    if not found.terms or found.apart or found.intercept is not None:
        raise FormulaError(node.at, "After the bar comes the column that names the groups.")
    for term in filter(None, _ordered(found)):
        for variable in term:
            if variable.kind != "column" and not _is_factor(variable):
                raise FormulaError(variable.at, "Groups are named by a column as it stands.")
        yield tuple(variable.columns[0] for variable in term)


def _bars(nodes: Iterable[Node]) -> dict[tuple[str, ...], tuple[Bar, ...]]:
    bars: dict[tuple[str, ...], tuple[Bar, ...]] = {}
    for node in nodes:
        if node.arguments[0].is_a("operator", "|", "||"):
            raise FormulaError(node.at, "A varying term has one bar. Leave out brms's |ID|.")
        varying = _expand(node.arguments[0])
        if varying.apart or not (terms := _ordered(varying)):
            raise FormulaError(node.at, "Before the bar come the terms that vary, or 1.")
        for columns in _factors(node.arguments[1]):
            columns = next((seen for seen in bars if set(seen) == set(columns)), columns)
            taken = [set(term) for bar in bars.get(columns, ()) for term in bar.terms]
            for term in (term for term in terms if set(term) in taken):
                name = ":".join(variable.written() for variable in term) or "The intercept"
                cure = " Write 0 + before a slope, as in (0 + x | g)." * bool(
                    terms[1:] and not term
                )
                raise FormulaError(node.at, f"{name} varies by {':'.join(columns)} twice.{cure}")
            bars[columns] = (*bars.get(columns, ()), Bar(terms, node.value == "|"))
    return bars


def _response(node: Node) -> tuple[Node, Node | None]:
    if node.is_a("operator", "|"):
        calls.require_arithmetic(node.arguments[1])  # which names the key for brms's se and trials
    parts = node.arguments if node.is_a("call", "cbind") else (node,)
    if node.is_a("call", "cbind") and len(parts) != 2:
        raise FormulaError(node.at, "Write cbind(successes, failures).")
    parts = tuple(
        replace(part.arguments[0] if _is_factor(part) else part, keyword=None) for part in parts
    )
    for part in parts:
        calls.require_arithmetic(part)
    return parts[0], parts[1] if parts[1:] else None


def _meaning(tree: Node) -> Formula:
    if not tree.is_a("operator", "~") or tree.arguments[0].is_a("operator", "~"):
        raise FormulaError(tree.at, "A formula has one ~, as in y ~ x + (1 | group).")
    response, failures = _response(tree.arguments[0])
    right = _expand(tree.arguments[1])
    bars = _bars(node for node in right.apart if node.kind == "operator")
    if not bars:
        raise FormulaError(tree.at, "Nothing varies by group. Add a term such as (1 | school).")
    offsets = _distinct(
        replace(node.arguments[0], keyword=None) for node in right.apart if node.kind == "call"
    )
    for node in tree.arguments[1].walk():
        if len(response.columns) == 1 and node.is_a("column", *response.columns):
            raise FormulaError(node.at, "The outcome cannot also predict itself.")
    return Formula(response, failures, _ordered(right), offsets, bars)


@lru_cache
def parse_formula(text: str) -> Formula:
    try:
        return _meaning(parse_tree(text))
    except FormulaError as error:
        raise error.shown_in(text) from None
