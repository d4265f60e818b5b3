from typing import TYPE_CHECKING

from partialpool.workflow.index import index
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(index, snakemake)
