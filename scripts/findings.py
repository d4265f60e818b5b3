from typing import TYPE_CHECKING

from partialpool.workflow.findings import findings
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(findings, snakemake)
