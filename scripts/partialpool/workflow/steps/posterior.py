"""Rule posterior: the draws of verified fits, for ArviZ."""

from partialpool.sampler.posterior_file import write_posterior
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.workers import in_parallel


def posterior(job: Job) -> None:
    fits = Fits(job)
    verified = [position for position, own in enumerate(fits.outcomes) if not own.reasons]

    def write(number: int) -> None:
        fit = fits[verified[number]]
        stem = f"posteriors/{fit.outcome.file_stem(verified[number])}"
        path = job.output(f"{stem}.nc" if fit.outcome.key else "posterior.nc")
        write_posterior(fit.load("engine"), fit.load("sample"), fit.seed, path)

    for done, _ in enumerate(in_parallel(write, len(verified), job.threads), 1):
        job.show(f"{done} of {len(verified)} files")
