"""Rule verify: hold the two routes to each other, and write verification.json."""

from partialpool.inference.verification import verify as compare
from partialpool.stages.fits import Fit, Result, run_fits
from partialpool.stages.job import Job
from partialpool.stages.verification_file import write_verification


def verify(job: Job) -> None:
    def work(fit: Fit) -> Result:
        verdict = compare(fit.get("family"), fit.get("sample"), fit.get("solution"))
        return Result({"verdict": verdict}, verdict.notes, verdict.reasons)

    fits = run_fits(job, work)
    write_verification(fits, job.settings["seed"], job.settings["by"], job.output["verification"])
