"""Rule recover_batch: simulate, estimate by every method, and score."""

from functools import partial

from partialpool.stages.batch import run_batch
from partialpool.stages.job import Job
from partialpool.studies.recovery import recover_once


def recover_batch(job: Job) -> None:
    arguments = (job.settings[key] for key in ("spec", "plan", "sizes", "spreads", "seed"))
    run_batch(job, partial(recover_once, *arguments), "recovery")
