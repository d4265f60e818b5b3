from typing import TYPE_CHECKING

from partialpool.stages.index import index
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(index, snakemake)
