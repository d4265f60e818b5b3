"""Rule compile. A failure is noted, and reaches each fit that needed the program."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from threading import Lock

from partialpool.sampler.toolchain.errors import ToolchainError
from partialpool.sampler.toolchain.programs import Program, provide_program

_TURNS: dict[str, Lock] = defaultdict(Lock)  # by program, among the jobs of one run


def compile_ahead(name: str, own: str | None, note: Path) -> None:
    """The note is empty if all went well. It never names a file to run."""
    with _TURNS[name]:
        note.write_text(_failure(name, own), "utf-8")


@cache
def _failure(name: str, own: str | None) -> str:
    try:
        provide_program(name, own)
    except ToolchainError as error:
        return str(error)
    return ""


@cache
def compiled(name: str, own: str | None, note: Path | None) -> Program:
    if note and (failure := note.read_text("utf-8")):
        raise ToolchainError(failure)
    return provide_program(name, own)
