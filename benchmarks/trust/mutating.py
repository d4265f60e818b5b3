"""Changing one operator, index or constant of the library, in one process."""

import ast
import gc
import importlib.abc
import importlib.machinery
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

_OPERATORS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.USub: ast.UAdd,
    ast.Invert: ast.UAdd,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
}


@dataclass(frozen=True, order=True)
class Mutation:
    file: str
    line: int
    node: int  # its position in `ast.walk`
    step: int  # for a number: 1 to raise it, and -1 to lower it


def _change(node: ast.AST, step: int) -> bool:
    """Mutate the node in place, and say whether it is of a kind that can be."""
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        is_whole = isinstance(node.value, int) or not node.value
        node.value = node.value + step if is_whole else node.value * 2.0**step
    elif step < 0:
        return False
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        node.value = not node.value
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _OPERATORS:
        node.ops[0] = _OPERATORS[type(node.ops[0])]()
    elif type(operator := getattr(node, "op", None)) in _OPERATORS:
        node.op = _OPERATORS[type(operator)]()
    else:
        return False
    return True


def mutations_of(file: str, lines: set[int]) -> Iterator[Mutation]:
    """Every one in a statement that has one of these lines."""
    tree = ast.parse(Path(file).read_text("utf-8"))
    for statement in ast.walk(tree):
        if isinstance(statement, ast.stmt) and not hasattr(statement, "body"):
            span = set(range(statement.lineno, statement.end_lineno + 1))
            lines = lines | span if lines & span else lines
    for place, node in enumerate(list(ast.walk(tree))):
        for step in (1, -1):
            if getattr(node, "lineno", 0) in lines and _change(node, step):
                yield Mutation(file, node.lineno, place, step)


def _mutated(mutation: Mutation) -> tuple[ast.Module, str]:
    tree = ast.parse(Path(mutation.file).read_text("utf-8"))
    node = list(ast.walk(tree))[mutation.node]
    before = ast.unparse(node)
    _change(node, mutation.step)
    return tree, f"{before} → {ast.unparse(node)}"


def describe(mutation: Mutation) -> str:
    place = mutation.file.rpartition("partialpool/")[2]
    return f"{place}:{mutation.line}: {_mutated(mutation)[1]}"


def _functions(code: CodeType) -> Iterator[CodeType]:
    """A module's functions and methods, without those inside them."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from [inner] if inner.co_flags & inspect.CO_OPTIMIZED else _functions(inner)


def apply(mutation: Mutation) -> None:
    """Swap the code of the function that it changes or, if it is in none, import all afresh."""
    right = compile(Path(mutation.file).read_text("utf-8"), mutation.file, "exec")
    wrong = compile(_mutated(mutation)[0], mutation.file, "exec")
    changed = {a: b for a, b in zip(_functions(right), _functions(wrong), strict=False) if a != b}
    module = next(
        (m for m in sys.modules.values() if getattr(m, "__file__", "") == mutation.file), None
    )
    users = (
        [f for f in gc.get_referrers(vars(module)) if isinstance(f, FunctionType)] if module else []
    )
    if not (users := [function for function in users if function.__code__ in changed]):
        reload_with(mutation)
    for function in users:
        function.__code__ = changed[function.__code__]


def reload_with(mutation: Mutation | None) -> None:
    """Forget the library, so that it is imported afresh, with this change."""
    for name in [name for name in sys.modules if name.startswith(("partialpool", "tests."))]:
        del sys.modules[name]

    class Loader(importlib.machinery.SourceFileLoader):
        def get_code(self, fullname):
            return compile(_mutated(mutation)[0], mutation.file, "exec")

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            if spec is None or spec.origin != mutation.file:
                return None
            spec.loader = Loader(name, spec.origin)
            return spec

    if mutation:
        sys.meta_path.insert(0, Finder())
