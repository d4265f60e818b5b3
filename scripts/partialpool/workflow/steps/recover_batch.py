"""Rule recover_batch: simulate, estimate by every method, and score."""

from functools import partial

from partialpool.model.simulation_design import read_design
from partialpool.studies.recovery import recover_once
from partialpool.workflow.job import Job
from partialpool.workflow.steps.replicates import run_replicates


def recover_batch(job: Job) -> None:
    model, plan, sizes, spreads, seed = (
        job.settings[key] for key in ("model", "plan", "sizes", "spreads", "seed")
    )
    rows = read_design(model, plan.reading, job.data) if job.data else None
    run_replicates(job, partial(recover_once, model, plan, sizes, spreads, seed, rows=rows))
