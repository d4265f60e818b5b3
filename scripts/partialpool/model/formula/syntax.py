"""From a formula's text to its tree, by precedence climbing with R's order of operators."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from partialpool.errors import UserError

MOST_CHARACTERS, _DEEPEST = 4000, 30
_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{_NAME})"
    r"|`(?P<quoted>(?:[^`\\]|\\.)+)`|(?P<symbol>\|\||\*\*|[<>=!]=|[-+*/:^|~(),=<>])"
)
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_BINDING = {"~": 1, "|": 2, "||": 2, "+": 4, "-": 4, "*": 5, "/": 5, ":": 6, "^": 8}
_BINDING |= dict.fromkeys(COMPARISONS, 3)
_SIGN_BINDING = 7
# For characters that R takes, or that come with text copied from a paper.
_CURES = {
    **dict.fromkeys(
        "\"'", "A column's name goes in `backticks`, and `reference` names a category."
    ),
    **dict.fromkeys("&!", "To join comparisons, multiply them inside I()."),
    **dict.fromkeys("−–", "Type a plain - in its place."),
    **dict.fromkeys("∼˜", "Type a plain ~ in its place."),
    "×": "Write * for an interaction.",
    "%": "Write a/b for b %in% a. A column with it goes in `backticks`.",
    "$": "Name a column without its table. A column with it goes in `backticks`.",
}


@dataclass(frozen=True)
class Node:
    kind: Literal["column", "number", "call", "operator", "brackets"]
    value: str  # the name, digits or operator
    arguments: tuple[Node, ...] = ()
    keyword: str | None = None  # the name that it has as an argument of a call
    at: int = field(default=0, compare=False)  # its place in the formula's text

    def walk(self) -> Iterator[Node]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "column"))

    def is_a(self, kind: str, *values: str) -> bool:
        return self.kind == kind and self.value in values

    @property
    def is_comparison(self) -> bool:
        """Such as I(x > 0)."""
        if self.kind == "brackets" or self.is_a("call", "I"):
            return self.arguments[0].is_comparison
        return self.is_a("operator", *COMPARISONS)

    def written(self, with_backticks: bool = False) -> str:
        """As R prints it. Parameters' names are made of this."""
        parts = [argument.written(with_backticks) for argument in self.arguments]
        if self.kind == "call":
            text = f"{self.value}({', '.join(parts)})"
        elif self.kind == "brackets":
            text = f"({parts[0]})"
        elif self.kind == "operator":
            sign = self.value if self.value in "^:/" else f" {self.value} "
            text = sign.join(parts) if parts[1:] else self.value + parts[0]
        else:
            text = quoted(self.value) if with_backticks and self.kind == "column" else self.value
        return f"{self.keyword} = {text}" if self.keyword else text


class FormulaError(Exception):
    def __init__(self, at: int, fault: str) -> None:
        self.at, self.fault = at, fault

    def shown_in(self, formula: str) -> UserError:
        """With a caret under the place."""
        line = re.sub(r"\s", " ", formula)[max(self.at - 60, 0) : self.at + 40]
        return UserError(f"{self.fault}\n      {line}\n      {' ' * min(self.at, 60)}^")


def _marks_as_letters(text: str) -> str:
    """Accents and vowel signs are part of a name, though a regular expression's words lack them."""
    return "".join("_" if unicodedata.category(c).startswith("M") else c for c in text)


def quoted(column: str) -> str:
    """A column's name as a formula must have it."""
    if re.fullmatch(_NAME, _marks_as_letters(column)) and column not in (".", "TRUE", "FALSE"):
        return column
    return "`" + re.sub(r"([`\\])", r"\\\1", column) + "`"


def _tokens(text: str) -> Iterator[tuple[str, str, int]]:
    at, plain = 0, _marks_as_letters(text)
    while (at := len(text) - len(text[at:].lstrip())) < len(text):
        if not (match := _TOKEN.match(plain, at)):
            cure = _CURES.get(text[at], "A column with it goes in `backticks`.")
            fault = f"A formula cannot hold {text[at]!r}. {cure}"
            raise FormulaError(at, "This backtick is never closed." if text[at] == "`" else fault)
        kind = str(match.lastgroup)
        yield kind, "^" if match[0] == "**" else text[slice(*match.span(kind))], at
        at = match.end()
    yield "end", "", len(text.rstrip())


class _Parser:
    def __init__(self, text: str) -> None:
        self.ahead = list(_tokens(text))[::-1]

    def _take(self, symbol: str) -> bool:
        if found := self.ahead[-1][:2] == ("symbol", symbol):
            self.ahead.pop()
        return found

    def require(self, closing: str, opened_at: int) -> None:
        """A closing bracket or, if `closing` is empty, the end."""
        kind, value, at = self.ahead[-1]
        if self._take(closing) or (kind == "end" and not closing):
            return
        if kind == "end":
            raise FormulaError(opened_at, "This bracket is never closed.")
        if kind == "symbol":
            raise FormulaError(at, f"{value!r} is out of place here.")
        raise FormulaError(
            at,
            "An operator such as + is missing here. A name with spaces, or with a digit first, "
            "goes in `backticks`.",
        )

    def expression(self, weakest: int, depth: int) -> Node:
        left = self._operand(depth)
        while self.ahead[-1][0] == "symbol" and _BINDING.get(self.ahead[-1][1], 0) > weakest:
            _, symbol, at = self.ahead.pop()
            right = self.expression(_BINDING[symbol] - (symbol == "^"), depth + 1)
            left = Node("operator", symbol, (left, right), at=at)
        return left

    def _argument(self, depth: int) -> Node:
        if self.ahead[-1][0] == "name" and self.ahead[-2][:2] == ("symbol", "="):
            keyword = self.ahead.pop()[1]
            self.ahead.pop()
            return replace(self.expression(0, depth), keyword=keyword)
        return self.expression(0, depth)

    def _operand(self, depth: int) -> Node:
        kind, value, at = self.ahead.pop()
        if depth > _DEEPEST:
            raise FormulaError(at, f"A formula may nest at most {_DEEPEST} deep.")
        if kind == "number" or (kind == "name" and value in ("TRUE", "FALSE")):
            return Node("number", value, at=at)
        if kind == "name" and self._take("("):
            arguments = [self._argument(depth + 1)]
            while self._take(","):
                arguments.append(self._argument(depth + 1))
            self.require(")", at + len(value))
            return Node("call", value, tuple(arguments), at=at)
        if (kind, value) == ("name", "."):
            raise FormulaError(at, "Name the predictors: a dot does not stand for all columns.")
        if kind in ("name", "quoted"):
            return Node("column", re.sub(r"\\([`\\])", r"\1", value), at=at)
        if value == "(":
            inner = self.expression(0, depth + 1)
            self.require(")", at)
            return Node("brackets", "", (inner,), at=at)
        if value in ("+", "-"):
            return Node("operator", value, (self.expression(_SIGN_BINDING, depth + 1),), at=at)
        raise FormulaError(at, "A column's name is missing here.")


def parse_tree(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(0, f"A formula may have at most {MOST_CHARACTERS:,} characters.")
    parser = _Parser(text)
    if len(parser.ahead) > 600:  # a longer chain of operators would exhaust Python's stack
        raise FormulaError(0, "A formula may have at most 600 names and signs.")
    tree = parser.expression(0, 0)
    parser.require("", 0)
    return tree
