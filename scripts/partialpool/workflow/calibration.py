"""Rule calibration: calibration.csv and its figure."""

import logging

from partialpool.studies.figures import calibration_figure, save
from partialpool.studies.ranks import summarise_ranks
from partialpool.studies.replicates import failure_notes
from partialpool.workflow.batch import read_batches
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.job import Job

logger = logging.getLogger(__name__)


def calibration(job: Job) -> None:
    rows = read_batches(job)
    found = summarise_ranks(rows, job.settings["analyses"])
    for note in failure_notes(rows):
        logger.info(note)
    write_csv(found.table, job.output["table"])
    save(lambda: calibration_figure(found), job.output["png"], job.output["pdf"])
