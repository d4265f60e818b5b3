from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.pooling import pooling

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(pooling, snakemake)
