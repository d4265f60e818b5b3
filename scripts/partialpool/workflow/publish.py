"""The rules that fail when a fit has failed. No page waits for them, so pages are still written."""

import shutil

from partialpool.errors import UserError
from partialpool.workflow.job import Job
from partialpool.workflow.outcomes import read_outcomes
from partialpool.workflow.planning.closing import failure_lines


def publish(job: Job) -> None:
    """Copy each output from the stage that prepared it, which it did if any fit passed."""
    for target in job.output.values():
        name = target.name.removeprefix(".partial.")
        prepared = [path for folder in job.input["fits"] if (path := folder / name).exists()]
        if not prepared:
            raise _refusal(job, f"{name} is not written.")
        shutil.copyfile(prepared[0], target)


def require_every_fit(job: Job) -> None:
    if any(outcome.reasons for outcome in read_outcomes(job.input["fits"])):
        raise _refusal(job, "The tables lack the values that failed.")
    job.output["marker"].touch()


def _refusal(job: Job, consequence: str) -> UserError:
    return UserError("\n  ".join([consequence, *failure_lines(read_outcomes(job.input["fits"]))]))
