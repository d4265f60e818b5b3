"""The record of an analysis, from a job's inputs."""

import json
from collections.abc import Iterator

from partialpool.config import Analysis
from partialpool.outcome import Outcome
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.workflow.fits import read_fits
from partialpool.workflow.job import Job


def analysis_record(job: Job) -> AnalysisRecord:
    analysis = Analysis.model_validate(job.settings["analysis"])
    fits = read_fits(job.input["fits"])

    def records() -> Iterator[FitRecord]:
        for fit in fits:
            key, own = None if fit.value is None else (fit.value,), fit.outcome
            outcome = Outcome(key, own.failed_in, own.reasons, own.notes)
            yield FitRecord(outcome, fit.seed(analysis.seed), fit.get)

    verification = json.loads(job.input["verification"].read_text("utf-8"))
    return AnalysisRecord(job.folder.name, analysis, verification, records)
