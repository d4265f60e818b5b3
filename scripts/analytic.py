from typing import TYPE_CHECKING

from partialpool.workflow.analytic import analytic
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(analytic, snakemake)
