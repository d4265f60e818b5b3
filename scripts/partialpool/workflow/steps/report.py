"""Rule report: the analysis's page, and its summary for the index and the closing lines."""

from partialpool.report.page import write_report
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.steps.records import analysis_record


def report(job: Job) -> None:
    fits = Fits(job)
    record, figures = analysis_record(job, fits), fits[0].load("figures")
    job.facts["summary"] = write_report(record, figures, job.output("report.html"), folder="")
