from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.report import report

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(report, snakemake)
