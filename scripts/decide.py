from typing import TYPE_CHECKING

from partialpool.stages.decide import decide
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(decide, snakemake)
