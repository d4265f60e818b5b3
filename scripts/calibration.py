from typing import TYPE_CHECKING

from partialpool.workflow.calibration import calibration
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(calibration, snakemake)
