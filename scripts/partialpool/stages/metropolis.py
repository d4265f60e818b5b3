"""Rule metropolis: a regression by Metropolis-Hastings in NumPy, held to the analytic route."""

from typing import Any

from partialpool.families.protocol import Family
from partialpool.inference.results import Sample
from partialpool.stages.crosscheck_fits import crosscheck_fits
from partialpool.stages.csv_files import combine, write_csv
from partialpool.stages.job import Job
from partialpool.studies.three_poolings import sample_poolings


def metropolis(job: Job) -> None:
    def sampler(family: Family, seed: int) -> tuple[Sample, None, dict[str, Any]]:
        found = sample_poolings(family, seed)
        return found.hierarchical, None, {"pooling": found.estimates, "runs": found.runs}

    fits = crosscheck_fits(job, sampler)
    for part in ("pooling", "runs"):
        tables = [(fit.value, table) for fit in fits if (table := fit.get(part)) is not None]
        write_csv(combine(tables, job.settings["by"]), job.output[part])
