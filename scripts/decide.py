from typing import TYPE_CHECKING

from partialpool.workflow.decide import decide
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(decide, snakemake)
