"""Rule report: the analysis's page, and its entry for the index."""

import json

from partialpool.report.page import write_report
from partialpool.workflow.fits import read_fits
from partialpool.workflow.job import Job
from partialpool.workflow.records import analysis_record


def report(job: Job) -> None:
    figures = read_fits(job.input["fits"])[0].get("figures")
    summary = write_report(analysis_record(job), figures, job.output["page"])
    job.output["summary"].write_text(json.dumps(summary), "utf-8")
