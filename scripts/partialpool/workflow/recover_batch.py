"""Rule recover_batch: simulate, estimate by every method, and score."""

from functools import partial

from partialpool.studies.recovery import recover_once
from partialpool.workflow.batch import run_batch
from partialpool.workflow.job import Job


def recover_batch(job: Job) -> None:
    arguments = (job.settings[key] for key in ("spec", "plan", "sizes", "spreads", "seed"))
    run_batch(job, partial(recover_once, *arguments), "recovery")
