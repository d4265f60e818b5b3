from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.toolchain import build

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(build, snakemake)
