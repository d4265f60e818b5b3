from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.recovery import recovery

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recovery, snakemake)
