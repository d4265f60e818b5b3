"""The record of an analysis, from what a job needs."""

import json

from partialpool.record import AnalysisRecord
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job


def analysis_record(job: Job, fits: Fits) -> AnalysisRecord:
    verification = json.loads((job.folder / "verification.json").read_bytes())
    return AnalysisRecord(job.name, job.analysis, verification, lambda: iter(fits))
