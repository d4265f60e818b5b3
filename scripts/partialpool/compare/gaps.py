"""Whether one model predicts better than another. The index imports this, so it is light."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

_LARGE = 10.0  # a gap in log score that makes the data 22,000 times as likely


class Score(TypedDict):
    """Of one analysis. Two can be compared if they have the same `rows` and `groups`."""

    rows: str  # a digest of the outcomes
    groups: str  # a digest of which rows were left out together
    folds: list[float | None]  # log scores; None where a group could not be predicted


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
    from scipy.special import stdtrit

    count, total = len(differences), math.fsum(differences)
    if count < 2:
        return Gap(total if count else math.nan, math.nan, False)
    se, critical = math.sqrt(count * statistics.variance(differences)), stdtrit(count - 1, 0.975)
    from_losses = math.sqrt(2 * math.fsum(each**2 for each in differences if each * total < 0))
    is_clear = abs(total) > min(critical * se, max(2 * critical * from_losses, _LARGE))
    return Gap(total, se, bool(is_clear))
