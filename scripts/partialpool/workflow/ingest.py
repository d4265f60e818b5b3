"""Rule ingest: the user's file, as one data set for each fit."""

import hashlib
from pathlib import Path

from partialpool.data import read_datasets
from partialpool.errors import UserError
from partialpool.model.design import Design
from partialpool.workflow.fits import Fit, Result, guarded, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.outcomes import Outcome


def ingest(job: Job) -> None:
    path: Path = job.input["data"]
    with path.open("rb") as file:
        source = {"file": str(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    reading = {**job.settings["reading"], "data": str(path)}
    whole = guarded(
        job,
        lambda: Result(
            {"datasets": {k[0] if k else None: v for k, v in read_datasets(reading).items()}}
        ),
    )
    datasets: dict[str | None, Design | UserError] = whole.parts.get("datasets", {})

    def store(fit: Fit) -> Result:
        if whole.reasons:
            return Result({"source": source}, reasons=whole.reasons)
        data = datasets[fit.value]
        if isinstance(data, UserError):
            return Result({"source": source}, reasons=[str(data)])
        return Result({"source": source, "data": data}, data.notes)

    values = list(datasets) or [None]
    run_fits(job, store, [Fit(place, Outcome(value)) for place, value in enumerate(values)])
