from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.sample import sample

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(sample, snakemake)
