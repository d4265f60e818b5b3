from typing import TYPE_CHECKING

from partialpool.stages.calibrate_batch import calibrate_batch
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(calibrate_batch, snakemake)
