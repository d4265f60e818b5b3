"""The rules that fail if every fit has. No page waits for them, so pages are still written."""

from partialpool.stacking import PUBLISHED, stack
from partialpool.workflow.csv_files import write_csv, write_tables
from partialpool.workflow.fits import Fits, passed
from partialpool.workflow.job import Job, Refusal
from partialpool.workflow.outcomes import failure_lines


def _with_survivors(job: Job, name: str) -> Fits:
    fits = Fits(job)
    if all(outcome.reasons for outcome in fits.outcomes):
        raise Refusal("\n  ".join([f"{name} is not written.", *failure_lines(fits.outcomes)]))
    return fits


def publish(job: Job) -> None:
    fits = _with_survivors(job, "groups.csv")
    write_tables(job, ".", fits, lambda fit: fit.answer)
    write_csv(stack(fits, job.analysis.by, PUBLISHED["effects"]), job.output("effects.csv"))


def publish_findings(job: Job) -> None:
    fits = _with_survivors(job, "predictions.csv")
    for name in ("pooling", "predictions"):
        write_csv(stack(passed(fits), job.analysis.by, PUBLISHED[name]), job.output(f"{name}.csv"))
