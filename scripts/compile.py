from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.toolchain import build

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(build, snakemake)
