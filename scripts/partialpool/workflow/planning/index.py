"""The index page, from whichever reports there are."""

import json
from collections.abc import Iterable
from pathlib import Path

from partialpool.report.index import write_index


def write_index_of(analyses: Iterable[str], page: Path) -> None:
    summaries = {}
    for name in analyses:
        path = page.parent / name / "work" / "summary.json"
        summaries[name] = json.loads(path.read_text("utf-8")) if path.exists() else None
    write_index(summaries, page)
