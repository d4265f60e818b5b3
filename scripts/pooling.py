from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.pooling import pooling

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(pooling, snakemake)
