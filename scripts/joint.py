from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.joint import joint

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(joint, snakemake)
