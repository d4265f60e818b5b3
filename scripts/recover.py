from typing import TYPE_CHECKING

from partialpool.workflow.conclusions import recover
from partialpool.workflow.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recover, snakemake)
