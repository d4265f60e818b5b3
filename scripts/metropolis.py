from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.metropolis import metropolis

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(metropolis, snakemake)
