"""Rule posterior: the draws of verified fits, for ArviZ."""

import re
from pathlib import Path

from partialpool.sampler.posterior_file import write_posterior
from partialpool.workflow.fits import Fit, passed, read_fits
from partialpool.workflow.job import Job
from partialpool.workflow.workers import in_parallel


def posterior(job: Job) -> None:
    fits = list(passed(read_fits(job.input["fits"])))
    target = job.output["posterior"]
    if fits[0].value is not None:
        target.mkdir()

    def write(position: int) -> None:
        fit = fits[position]
        path = target if fit.value is None else target / _file_name(fit)
        write_posterior(fit.get("engine"), fit.get("sample"), fit.seed(job.settings["seed"]), path)

    for done, _ in enumerate(in_parallel(write, len(fits), job.threads), 1):
        job.progress = f"{done} of {len(fits)} files"


def _file_name(fit: Fit) -> Path:
    """Numbered as in verification.json, since different values may look alike once made safe."""
    safe = re.sub(r"[^\w-]+", "_", str(fit.value))[:50]
    return Path(f"{fit.position + 1}-{safe}.nc")
