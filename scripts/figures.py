from typing import TYPE_CHECKING

from partialpool.stages.figures import figures
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(figures, snakemake)
