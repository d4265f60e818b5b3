from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.simulate import simulate

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(simulate, snakemake)
