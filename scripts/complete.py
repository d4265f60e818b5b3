from typing import TYPE_CHECKING

from partialpool.workflow.job import run
from partialpool.workflow.publish import require_every_fit

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(require_every_fit, snakemake)
