"""Rule pooling: the other estimators, the classical test, and cross-validation."""

from partialpool.compare.assessment import assess
from partialpool.workflow.csv_files import prepare_table
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job


def pooling(job: Job) -> None:
    def work(fit: Fit) -> Result:
        assessed = assess(fit.get("engine"), fit.get("solution"), fit.seed(job.settings["seed"]))
        return Result({"pooling": assessed, "pooling.csv": assessed.table})

    prepare_table(job, run_fits(job, work), "pooling.csv")
