from typing import TYPE_CHECKING

from partialpool.stages.conclusions import recover
from partialpool.stages.job import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(recover, snakemake)
