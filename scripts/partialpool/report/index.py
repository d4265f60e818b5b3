"""results/index.html: every analysis, its verdict and a link."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from partialpool.report.rendering import render


class Summary(TypedDict):
    """What the index says of one analysis."""

    passed: bool
    verdict: str
    subject: str  # what was analysed
    sentences: list[str]  # the start of the answer, or why there is none
    cautions: int


def write_index(summaries: Mapping[str, Summary | None], path: Path) -> None:
    """An analysis with no summary did not finish."""
    render("index.html", path, summaries=summaries)
