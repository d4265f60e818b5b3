from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.joint import joint

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(joint, snakemake)
