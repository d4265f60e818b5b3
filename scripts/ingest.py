from typing import TYPE_CHECKING

from partialpool.stages.ingest import ingest
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(ingest, snakemake)
