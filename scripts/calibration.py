from typing import TYPE_CHECKING

from partialpool.stages.calibration import calibration
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(calibration, snakemake)
