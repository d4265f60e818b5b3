from typing import TYPE_CHECKING

from partialpool.workflow.calibrate_batch import calibrate_batch
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(calibrate_batch, snakemake)
