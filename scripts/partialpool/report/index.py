"""results/index.html: every analysis with its verdict and a link, and which predicts best."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from partialpool.compare.gaps import Gap, Score, gap_of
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
    # The stamp of an earlier release has none of these.
    title: NotRequired[str]
    date: NotRequired[str]
    score: NotRequired[Score | None]


@dataclass(frozen=True)
class Comparison:
    """Of analyses that predict the same groups of the same rows, from the best down."""

    totals: dict[str, float]
    gaps: dict[str, Gap]  # to the best, for each of the others
    is_partial: bool  # whether some groups are left out, because a model could not predict them


def _comparison(scores: dict[str, Score]) -> Comparison | None:
    by_fold = list(zip(*(score["folds"] for score in scores.values()), strict=True))
    shared = [fold for fold in by_fold if None not in fold]
    if len(shared) < 2:
        return None
    folds = dict(zip(scores, zip(*shared, strict=True), strict=True))
    best, *others = names = sorted(folds, key=lambda name: -sum(folds[name]))
    gaps = {
        name: gap_of([own - top for own, top in zip(folds[name], folds[best], strict=True)])
        for name in others
    }
    return Comparison({n: sum(folds[n]) for n in names}, gaps, len(shared) < len(by_fold))


def _by_rows(summaries: Mapping[str, Summary | None]) -> Iterator[list[dict[str, Score]]]:
    """For each set of rows, its analyses in sets that have the same groups."""
    found: dict[str, dict[str, dict[str, Score]]] = defaultdict(lambda: defaultdict(dict))
    for name, summary in summaries.items():
        if summary and (score := summary.get("score")):
            found[score["rows"]][score["groups"]][name] = score
    return (list(by_groups.values()) for by_groups in found.values())


def index_page(summaries: Mapping[str, Summary | None]) -> str:
    """An analysis with no summary did not finish."""
    comparisons, regrouped = [], []
    for sets in _by_rows(summaries):
        comparisons += [own for each in sets if len(each) > 1 and (own := _comparison(each))]
        regrouped += [[next(iter(each)) for each in sets]] * (len(sets) > 1)
    return filled("index.html", summaries=summaries, comparisons=comparisons, regrouped=regrouped)
