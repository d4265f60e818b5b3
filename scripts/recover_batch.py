from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.recover_batch import recover_batch

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recover_batch, snakemake)
