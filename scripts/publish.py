from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.publish import publish

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(publish, snakemake)
