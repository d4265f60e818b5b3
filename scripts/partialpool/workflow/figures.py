"""Rule figures. They are drawn for the analysis as a whole, and stored with its first fit."""

from partialpool.figures.drawing import draw_figures
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.records import analysis_record


def figures(job: Job) -> None:
    job.output["figures"].mkdir()

    def work(fit: Fit) -> Result:
        if fit.position > 0:
            return Result()
        return Result({"figures": draw_figures(analysis_record(job), job.output["figures"])})

    run_fits(job, work, workers=1, failed_too=True)
