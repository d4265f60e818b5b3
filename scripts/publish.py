from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.publish import publish

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(publish, snakemake)
