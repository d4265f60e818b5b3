from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.posterior import posterior

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(posterior, snakemake)
