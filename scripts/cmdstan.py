from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.toolchain import provide

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(provide, snakemake)
