from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.recover_batch import recover_batch

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recover_batch, snakemake)
