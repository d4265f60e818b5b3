from typing import TYPE_CHECKING

from partialpool.stages.analytic import analytic
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(analytic, snakemake)
