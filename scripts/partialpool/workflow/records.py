"""The record of an analysis, from a job's inputs."""

import json
from collections.abc import Iterator

from partialpool.config import Analysis
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.workflow.fits import read_fits
from partialpool.workflow.job import Job


def analysis_record(job: Job) -> AnalysisRecord:
    analysis = Analysis.model_validate(job.settings["analysis"])
    fits = read_fits(job.input["fits"])

    def records() -> Iterator[FitRecord]:
        return (FitRecord(fit.outcome, fit.seed(analysis.seed), fit.get) for fit in fits)

    verification = json.loads(job.input["verification"].read_text("utf-8"))
    return AnalysisRecord(job.folder.name, analysis, verification, records)
