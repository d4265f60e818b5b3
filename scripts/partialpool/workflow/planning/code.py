"""A digest of the library code that a step runs, which Snakemake would not otherwise track."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from partialpool.workflow.steps import module_of

PACKAGE = Path(__file__).parents[2]
_API = PACKAGE / "api.py"

# Parsing every module would double the cost of a run with nothing to do. Ruff keeps imports in the
# absolute, one-statement-a-line form that this relies on.
_IMPORT = re.compile(
    r"^[ \t]*(?:lazy )?"
    r"(?:import (partialpool[\w.]*)|from (partialpool[\w.]*) import (\([^)]*\)|.*))",
    re.MULTILINE,
)


def digest(files: Iterable[Path]) -> str:
    """Depends on the files' names and contents, not on their folder or age."""
    return hashlib.sha256(repr(sorted(map(_fingerprint, files))).encode()).hexdigest()[:16]


@cache
def step_modules(step: str) -> tuple[str, ...]:
    """The step's own module, and those that its functions in api.py import."""
    body = module_of(step)
    called = [step, *re.findall(r"\bapi\.(\w+)", _text(_module_file(body)[0]))]
    modules = [body]
    for name in called:
        if function := _api_functions().get(name):
            modules += _named(function)
            helpers = set(re.findall(r"\b(\w+)\(", function)) & _api_functions().keys()
            called += sorted(helpers - set(called))
    return tuple(module for module in dict.fromkeys(modules) if _module_file(module))


@cache
def code_files(*modules: str) -> frozenset[Path]:
    """These modules, all that they import, and the folders of templates that those name."""
    found: set[Path] = set()
    unread = [path for module in modules for path in _executed(module)]
    while unread:
        if (path := unread.pop()) not in found:
            found.add(path)
            unread += _imported(path)
    users = (path for path in found if '"templates"' in _text(path))
    return frozenset(found.union(*(path.with_name("templates").glob("[!.]*") for path in users)))


@cache
def _text(path: Path) -> str:
    return path.read_text("utf-8")


@cache
def _fingerprint(path: Path) -> tuple[str, str]:
    return path.name, hashlib.sha256(_text(path).encode()).hexdigest()


@cache
def _api_functions() -> dict[str, str]:
    lines = _text(_API).splitlines()
    functions = (node for node in ast.parse(_text(_API)).body if isinstance(node, ast.FunctionDef))
    return {own.name: "\n".join(lines[own.lineno - 1 : own.end_lineno]) for own in functions}


def _named(source: str, at_the_margin: bool = False) -> Iterator[str]:
    """All that the import statements name. Not each is a module."""
    for match in _IMPORT.finditer(source):
        whole, parent, names = match.groups("")
        if not (at_the_margin and match[0][0].isspace()):
            yield whole or parent
            yield from (f"{parent}.{name}" for name in re.findall(r"\w+", names))


@cache
def _imported(path: Path) -> tuple[Path, ...]:
    # These two import the whole library on demand, and no step asks for all of it.
    modules = _named(_text(path), at_the_margin=path in (_API, PACKAGE / "__init__.py"))
    return tuple({file for module in modules for file in _executed(module)})


@cache
def _executed(module: str) -> tuple[Path, ...]:
    """The files that importing this name runs: its packages' and, if it is a module, its own."""
    return (*_executed(module.rpartition(".")[0]), *_module_file(module)) if module else ()


@cache
def _module_file(module: str) -> tuple[Path, ...]:
    place = "/".join([str(PACKAGE), *module.split(".")[1:]])  # pathlib is several times slower
    return tuple(map(Path, filter(os.path.isfile, (f"{place}/__init__.py", f"{place}.py"))))
