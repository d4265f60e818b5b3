"""Rule figures. They are drawn for the analysis as a whole, and stored with its first fit."""

from functools import partial

from partialpool.api import Result
from partialpool.figures.drawing import draw_figures
from partialpool.workflow.fits import Fits, attempted, keep, note_outcomes
from partialpool.workflow.job import Job
from partialpool.workflow.steps.records import analysis_record
from partialpool.workflow.workers import in_parallel


def figures(job: Job) -> None:
    fits, folder = Fits(job), job.output("figures")
    folder.mkdir()

    def draw() -> Result:
        spread = partial(in_parallel, workers=job.threads)
        return Result({"figures": draw_figures(analysis_record(job, fits), folder, spread)})

    note_outcomes(job, {0: keep(job, 0, fits.outcomes[0].key, attempted(job, draw))})
