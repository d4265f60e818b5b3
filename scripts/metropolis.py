from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.metropolis import metropolis

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(metropolis, snakemake)
