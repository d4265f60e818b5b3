"""Rule recovery: recovery.csv and its figure."""

import logging

from partialpool.studies.figures import recovery_figure, save
from partialpool.studies.replicates import failure_notes
from partialpool.studies.scores import summarise_recovery
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.job import Job
from partialpool.workflow.steps.replicates import read_replicates

logger = logging.getLogger(__name__)


def recovery(job: Job) -> None:
    rows = read_replicates(job)
    table = summarise_recovery(rows)
    for note in failure_notes(rows):
        logger.info(note)
    write_csv(table, job.output("recovery.csv"))
    size = job.settings["size"]
    save(
        lambda: recovery_figure(table, size), job.output("recovery.png"), job.output("recovery.pdf")
    )
