"""Whether one model predicts better than another. The index imports this, so it is light."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

lazy from scipy.special import stdtrit

_LARGE = 10.0  # a gap in log score that makes the data 22,000 times as likely


class Split(TypedDict):
    """One way to leave rows out, and an analysis's scores under it."""

    groups: str  # a digest of which rows were left out together
    folds: list[float | None]  # log scores; None where a group could not be predicted
    # Whose levels those are; None for single rows. The stamp of an earlier release lacks it.
    factor: NotRequired[str | None]


class Score(Split):
    """Of one analysis. Two can be compared if they have the same `rows`, and share a split."""

    rows: str  # a digest of the outcomes
    others: NotRequired[list[Split]]  # a formula's other factors, and then its rows


def shared_splits(scores: Mapping[str, Score]) -> list[dict[str, Split]]:
    """Sets of analyses that share a split, until each analysis is in one.

    Each is the split that brings in the most analyses. Of equals, it is the one that they list
    earliest, so a leading factor goes before another, and any factor before single rows.
    """
    sets: dict[str, dict[str, Split]] = defaultdict(dict)
    places: dict[str, int] = defaultdict(int)
    for name, score in scores.items():
        for place, split in enumerate([score, *score.get("others", [])]):
            if name not in sets[split["groups"]]:
                sets[split["groups"]][name] = split
                places[split["groups"]] += place
    found, left = [], set(scores)
    while left:
        best = max(sets, key=lambda k: (len(left & set(sets[k])), len(sets[k]), -places[k]))
        found.append(sets[best])
        left -= set(sets[best])
    return found


@dataclass(frozen=True)
class Gap:
    total: float  # of the differences in log score
    se: float
    is_clear: bool  # whether its sign is beyond doubt


def gap_of(differences: Sequence[float]) -> Gap:
    """From the differences in log score of each part of the data that was left out.

    A few very large wins inflate the standard error as much as the total, so a t test misses the
    plainest cases. If neither model were better, differences would fall evenly either side of 0,
    and the total's variance would be twice the losses' sum of squares. So a gap is clear if a t
    test rejects at 5%, or if it is large and passes twice the critical value by that variance.
    Twice, because losses are also few when a total is large by chance.
    """
    count, total = len(differences), math.fsum(differences)
    if count < 2:
        return Gap(total if count else math.nan, math.nan, False)
    se, critical = math.sqrt(count * statistics.variance(differences)), stdtrit(count - 1, 0.975)
    from_losses = math.sqrt(2 * math.fsum(each**2 for each in differences if each * total < 0))
    is_clear = abs(total) > min(critical * se, max(2 * critical * from_losses, _LARGE))
    return Gap(total, se, bool(is_clear))
