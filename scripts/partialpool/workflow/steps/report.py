"""Rule report: the analysis's page, and its summary for the index and the closing lines."""

from functools import partial

from partialpool.api import Result
from partialpool.figures.drawing import draw_figures
from partialpool.figures.drawn import Drawn
from partialpool.report.page import write_report
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.steps.records import analysis_record
from partialpool.workflow.workers import in_parallel


def report(job: Job) -> None:
    fits, figures = Fits(job), list[Drawn]()
    record = analysis_record(job, fits)

    def draw() -> Result:
        figures.extend(draw_figures(record, partial(in_parallel, workers=job.threads)))
        return Result()

    fits.attempt_once(draw)  # if that fails, the page says so and has no figures
    job.facts["summary"] = write_report(record, figures, job.output("report.html"), folder="")
