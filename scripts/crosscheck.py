from typing import TYPE_CHECKING

from partialpool.workflow.conclusions import crosscheck
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(crosscheck, snakemake)
