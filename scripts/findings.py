from typing import TYPE_CHECKING

from partialpool.stages.findings import findings
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(findings, snakemake)
