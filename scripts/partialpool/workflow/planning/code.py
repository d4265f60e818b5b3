"""A digest of the library code that a rule runs, which Snakemake would not otherwise track."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# Parsing every module would double the cost of a run with nothing to do. Ruff keeps imports in the
# absolute, one-statement-a-line form that this relies on.
_IMPORT = re.compile(
    r"^[ \t]*(?:import (partialpool[\w.]*)|from (partialpool[\w.]*) import (\([^)]*\)|.*))",
    re.MULTILINE,
)


def digest(files: Iterable[Path]) -> str:
    """Depends on the files' names and contents, not on their folder or age."""
    return hashlib.sha256(repr(sorted(map(_fingerprint, files))).encode()).hexdigest()[:16]


def code_files(script: Path, *modules: str) -> set[Path]:
    """The script, these modules, all that they import, and the templates beside those."""
    found: set[Path] = set()
    unread = [script, *(path for module in modules for path in _executed(module))]
    while unread:
        if (path := unread.pop()) not in found:
            found.add(path)
            unread += _imported(path)
    folders = {path.parent for path in found - {script}} - {PACKAGE}
    return found.union(*map(_resources, folders))


@cache
def _fingerprint(path: Path) -> tuple[str, str]:
    return path.name, hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def _imported(path: Path) -> tuple[Path, ...]:
    if path == PACKAGE / "__init__.py":  # it imports `fit` only when that is asked for
        return ()
    modules = []
    for whole, source, names in _IMPORT.findall(path.read_text("utf-8")):
        modules += [whole or source, *(f"{source}.{name}" for name in re.findall(r"\w+", names))]
    return tuple({file for module in modules for file in _executed(module)})


def _executed(module: str) -> Iterator[Path]:
    """The files that importing this name runs: its packages' and, if it is a module, its own."""
    parts = module.split(".")[1:]
    for depth in range(len(parts) + 1):
        yield from _module_file(*parts[:depth])


@cache
def _module_file(*parts: str) -> tuple[Path, ...]:
    place = PACKAGE.joinpath(*parts)
    return tuple(path for path in (place / "__init__.py", Path(f"{place}.py")) if path.is_file())


@cache
def _resources(folder: Path) -> frozenset[Path]:
    return frozenset(
        path
        for path in folder.rglob("[!.]*")
        if path.suffix != ".py" and "__pycache__" not in path.parts and path.is_file()
    )
