"""Rule calibration: calibration.csv and its figure."""

import logging

from partialpool.studies.figures import calibration_figure, save
from partialpool.studies.ranks import summarise_ranks
from partialpool.studies.replicates import failure_notes
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.job import Job
from partialpool.workflow.steps.replicates import read_replicates

logger = logging.getLogger(__name__)


def calibration(job: Job) -> None:
    rows = read_replicates(job)
    found = summarise_ranks(rows, job.settings["analyses"])
    for note in failure_notes(rows):
        logger.info(note)
    write_csv(found.table, job.output("calibration.csv"))
    save(
        lambda: calibration_figure(found),
        job.output("calibration.png"),
        job.output("calibration.pdf"),
    )
