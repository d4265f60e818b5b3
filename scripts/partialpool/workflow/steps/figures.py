"""Rule figures: the report's figures as files. The report does not wait for them."""

from functools import partial

from partialpool.api import Result
from partialpool.figures.drawing import write_figures
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.steps.records import analysis_record
from partialpool.workflow.workers import in_parallel


def figures(job: Job) -> None:
    fits, spread = Fits(job), partial(in_parallel, workers=job.threads)

    def write() -> Result:
        write_figures(analysis_record(job, fits), job.output("figures"), spread)
        return Result()

    job.output("figures").mkdir()
    fits.attempt_once(write)
