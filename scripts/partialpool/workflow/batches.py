"""How the fits of a `by` analysis are split into jobs. No table depends on the split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

from partialpool.workflow.stamps import read_stamp

_ROWS_PER_FIT = 2000  # so many rows cost as much again as the smallest fit
_SMALL_FITS_PER_JOB = 3  # fewer are not worth a job of their own


@dataclass(frozen=True)
class Batch:
    start: int
    stop: int
    rows: int

    @property
    def positions(self) -> range:
        return range(self.start, self.stop)


def split(rows: Sequence[int]) -> list[Batch]:
    """Runs of fits of about equal cost, from each fit's number of rows.

    Both their number and their size grow as the square root of the whole cost: 200 small fits make
    9 jobs, and 10,000 make 58.
    """
    costs = [1 + count / _ROWS_PER_FIT for count in rows]
    total = sum(costs)
    share = total / math.ceil(math.sqrt(total / _SMALL_FITS_PER_JOB))
    middles = [end - cost / 2 for end, cost in zip(accumulate(costs), costs, strict=True)]
    runs = (list(run) for _, run in groupby(range(len(rows)), lambda at: middles[at] // share))
    return [Batch(run[0], run[-1] + 1, sum(rows[at] for at in run)) for run in runs]


def read_batches(folder: Path) -> list[Batch]:
    stamp = read_stamp(folder, "data")
    return [Batch(*fields) for fields in stamp.facts["batches"]] if stamp else []
