"""Rule metropolis: a regression by Metropolis-Hastings in NumPy, held to the analytic route."""

from operator import methodcaller
from typing import Any

from partialpool.engines.protocol import Engine
from partialpool.results import Sample
from partialpool.stacking import stack
from partialpool.studies.three_poolings import sample_poolings
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.job import Job
from partialpool.workflow.steps.crosscheck_fits import crosscheck_fits


def metropolis(job: Job) -> None:
    def sampler(engine: Engine, seed: int) -> tuple[Sample, None, dict[str, Any]]:
        found = sample_poolings(engine, seed)
        return found.hierarchical, None, {"pooling": found.estimates, "runs": found.runs}

    fits = crosscheck_fits(job, "joint/metropolis", sampler)
    for part in ("pooling", "runs"):
        table = stack(fits, job.analysis.by, methodcaller("load", part))
        write_csv(table, job.output(f"joint/metropolis/{part}.csv"))
