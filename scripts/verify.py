from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.verify import verify

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(verify, snakemake)
