from typing import TYPE_CHECKING

from partialpool.workflow.ingest import ingest
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(ingest, snakemake)
