"""results/index.html, from whichever reports there are."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from partialpool.errors import UserError
from partialpool.report.index import index_page
from partialpool.workflow.stamps import read_stamp

INDEX = "index.html"
_SIGNATURE = b"<footer>Made by partialpool "


def _page(results: Path, analyses: Iterable[str]) -> bytes:
    stamps = {name: read_stamp(results / name, "report") for name in analyses}
    summaries = {name: stamp.facts["summary"] if stamp else None for name, stamp in stamps.items()}
    return index_page(summaries).encode()


def is_index_current(results: Path, analyses: Iterable[str]) -> bool:
    return (results / INDEX).is_file() and (results / INDEX).read_bytes() == _page(
        results, analyses
    )


def remove_index(results: Path) -> None:
    with suppress(FileNotFoundError):  # the jobs of several analyses may do this at once
        if _SIGNATURE in (results / INDEX).read_bytes():
            (results / INDEX).unlink()


def write_index(results: Path, analyses: Iterable[str]) -> None:
    remove_index(results)
    if (results / INDEX).exists():
        raise UserError(f"A run did not write {results / INDEX}. Move it, and run again.")
    partial = results / f".{INDEX}.partial"
    partial.write_bytes(_page(results, analyses))
    partial.replace(results / INDEX)
