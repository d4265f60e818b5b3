from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.recovery import recovery

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recovery, snakemake)
