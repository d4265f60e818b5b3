"""Rule index."""

from partialpool.workflow.job import Job
from partialpool.workflow.planning.index import write_index_of


def index(job: Job) -> None:
    write_index_of(job.settings["analyses"], job.output["page"])
