"""A batch of a study's replicates: one job, and one stored table."""

from collections.abc import Callable

import pandas as pd

from partialpool.workflow.job import Job
from partialpool.workflow.staleness import remove


def run_batch(job: Job, once: Callable[[int], pd.DataFrame], outdated: str) -> None:
    """`outdated` is the stem of the files that sum up all batches."""
    remove(*job.folder.glob(f"{outdated}.*"))
    numbers = job.settings["replicates"]
    parts: list[pd.DataFrame] = []
    for number in numbers:
        job.progress = f"{len(parts)} of {len(numbers)} replicates"
        parts.append(once(number))
    pd.concat(parts, ignore_index=True).to_pickle(job.output["rows"], compression=None)


def read_batches(job: Job) -> pd.DataFrame:
    parts: list[pd.DataFrame] = [pd.read_pickle(path) for path in job.input["batches"]]
    return pd.concat(parts, ignore_index=True)
