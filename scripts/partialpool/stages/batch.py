"""A batch of a study's replicates: one job, and one stored table."""

from collections.abc import Callable

import pandas as pd

from partialpool.stages.job import Job
from partialpool.stages.staleness import remove


def run_batch(job: Job, once: Callable[[int], pd.DataFrame], outdated: str) -> None:
    """`outdated` is the stem of the files that sum up all batches."""
    remove(*job.folder.glob(f"{outdated}.*"))
    numbers, parts = job.settings["replicates"], []
    for number in numbers:
        job.progress = f"{len(parts)} of {len(numbers)} replicates"
        parts.append(once(number))
    pd.concat(parts, ignore_index=True).to_pickle(job.output["rows"], compression=None)


def read_batches(job: Job) -> pd.DataFrame:
    return pd.concat(map(pd.read_pickle, job.input["batches"]), ignore_index=True)
