"""Rule verify: hold the two routes to each other, and write verification.json."""

from partialpool.verify.agreement import verify as compare
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.verification_file import write_verification


def verify(job: Job) -> None:
    def work(fit: Fit) -> Result:
        verdict = compare(fit.get("engine"), fit.get("sample"), fit.get("solution"))
        return Result({"verdict": verdict}, verdict.notes, verdict.reasons)

    fits = run_fits(job, work)
    write_verification(fits, job.settings["seed"], job.settings["by"], job.output["verification"])
