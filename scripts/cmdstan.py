from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.toolchain import provide

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(provide, snakemake)
