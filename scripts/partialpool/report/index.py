"""results/index.html: every analysis, its verdict and a link."""

from collections.abc import Mapping
from typing import TypedDict

from partialpool.report.rendering import filled


class Summary(TypedDict):
    """What the index and the closing lines say of one analysis."""

    passed: bool
    verdict: str
    subject: str  # what was analysed
    sentences: list[str]  # the start of the answer, or why there is none
    headline: str  # the answer's first paragraph, for the closing lines
    cautions: int
    caution_texts: list[str]


def index_page(summaries: Mapping[str, Summary | None]) -> str:
    """An analysis with no summary did not finish."""
    return filled("index.html", summaries=summaries)
