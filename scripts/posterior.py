from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.posterior import posterior

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(posterior, snakemake)
