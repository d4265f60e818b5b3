"""results/index.html: every analysis with its verdict and a link, and which predicts best."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from partialpool.compare.gaps import Gap, Score, Split, gap_of, shared_splits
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
    factor: str | None  # whose levels were left out; None for single rows, and empty if unknown


def _comparison(scores: dict[str, Split]) -> Comparison | None:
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
    totals, is_partial = {n: sum(folds[n]) for n in names}, len(shared) < len(by_fold)
    return Comparison(totals, gaps, is_partial, scores[best].get("factor", ""))


def _by_rows(summaries: Mapping[str, Summary | None]) -> Iterator[list[dict[str, Split]]]:
    """For each set of rows, its analyses in sets that leave the same rows out together."""
    found: dict[str, dict[str, Score]] = defaultdict(dict)
    for name, summary in summaries.items():
        if summary and (score := summary.get("score")):
            found[score["rows"]][name] = score
    return map(shared_splits, found.values())


def index_page(summaries: Mapping[str, Summary | None]) -> str:
    """An analysis with no summary did not finish."""
    comparisons, regrouped = [], []
    for sets in _by_rows(summaries):
        comparisons += [own for each in sets if len(each) > 1 and (own := _comparison(each))]
        places = Counter(name for each in sets for name in each)
        apart = [only[0] for each in sets if (only := [n for n in each if places[n] == 1])]
        regrouped += [apart] * (len(apart) > 1)
    return filled("index.html", summaries=summaries, comparisons=comparisons, regrouped=regrouped)
