from typing import TYPE_CHECKING

from partialpool.workflow.figures import figures
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(figures, snakemake)
