"""Rule pooling: the other estimators, the classical test, and cross-validation."""

from partialpool.pooling.assessment import assess
from partialpool.stages.csv_files import prepare_table
from partialpool.stages.fits import Fit, Result, run_fits
from partialpool.stages.job import Job


def pooling(job: Job) -> None:
    def work(fit: Fit) -> Result:
        assessed = assess(fit.get("family"), fit.get("solution"), fit.seed(job.settings["seed"]))
        return Result({"pooling": assessed, "pooling.csv": assessed.table})

    prepare_table(job, run_fits(job, work), "pooling.csv")
