from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.verify import verify

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(verify, snakemake)
