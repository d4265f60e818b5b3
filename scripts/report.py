from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.report import report

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(report, snakemake)
