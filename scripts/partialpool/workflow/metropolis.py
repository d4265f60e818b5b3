"""Rule metropolis: a regression by Metropolis-Hastings in NumPy, held to the analytic route."""

from typing import Any

from partialpool.engines.protocol import Engine
from partialpool.results import Sample
from partialpool.studies.three_poolings import sample_poolings
from partialpool.workflow.crosscheck_fits import crosscheck_fits
from partialpool.workflow.csv_files import combine, write_csv
from partialpool.workflow.job import Job


def metropolis(job: Job) -> None:
    def sampler(engine: Engine, seed: int) -> tuple[Sample, None, dict[str, Any]]:
        found = sample_poolings(engine, seed)
        return found.hierarchical, None, {"pooling": found.estimates, "runs": found.runs}

    fits = crosscheck_fits(job, sampler)
    for part in ("pooling", "runs"):
        tables = [(fit.value, table) for fit in fits if (table := fit.get(part)) is not None]
        write_csv(combine(tables, job.settings["by"]), job.output[part])
