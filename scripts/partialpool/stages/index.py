"""Rule index."""

from partialpool.planning.index import write_index_of
from partialpool.stages.job import Job


def index(job: Job) -> None:
    write_index_of(job.settings["analyses"], job.output["page"])
