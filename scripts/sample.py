from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.sample import sample

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(sample, snakemake)
