from typing import TYPE_CHECKING

from partialpool.stages.job import run
from partialpool.stages.publish import require_every_fit

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(require_every_fit, snakemake)
