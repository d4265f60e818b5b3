from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.simulate import simulate

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(simulate, snakemake)
