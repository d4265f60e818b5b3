"""Rule recover_batch: simulate, estimate by every method, and score."""

from functools import partial

from partialpool.studies.recovery import recover_once
from partialpool.workflow.job import Job
from partialpool.workflow.steps.replicates import run_replicates


def recover_batch(job: Job) -> None:
    arguments = (job.settings[key] for key in ("model", "plan", "sizes", "spreads", "seed"))
    run_replicates(job, partial(recover_once, *arguments))
