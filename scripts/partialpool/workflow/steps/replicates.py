"""A batch of a study's replicates: one job, and one stored table."""

from collections.abc import Callable

import pandas as pd

from partialpool.workflow.job import Job
from partialpool.workflow.storage import load, store


def run_replicates(job: Job, once: Callable[[int], pd.DataFrame]) -> None:
    numbers = job.settings["replicates"]
    parts: list[pd.DataFrame] = []
    for number in numbers:
        job.show(f"{len(parts)} of {len(numbers)} replicates")
        parts.append(once(number))
    store(pd.concat(parts, ignore_index=True), job.work / "rows")


def read_replicates(job: Job) -> pd.DataFrame:
    parts: list[pd.DataFrame] = [load(job.folder / "work" / name / "rows") for name in job.needs]
    return pd.concat(parts, ignore_index=True)
