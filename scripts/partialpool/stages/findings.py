"""Rule findings: predictions, and checks of the model."""

from partialpool.dataset import Cases
from partialpool.families.protocol import Family
from partialpool.findings.examine import examine
from partialpool.stages.csv_files import prepare_table
from partialpool.stages.fits import Fit, Result, run_fits
from partialpool.stages.job import Job


def findings(job: Job) -> None:
    settings = job.settings

    def cases(fit: Fit, family: Family) -> Cases | None:
        if not job.input["predict"]:
            return None
        from partialpool.tables import read_cases

        return read_cases(job.input["predict"][0], settings["reading"], family.data, fit.value)

    def work(fit: Fit) -> Result:
        family: Family = fit.get("family")
        asked = cases(fit, family)
        found = examine(
            family,
            fit.get("sample").state,
            fit.get("solution"),
            asked,
            log_ratio=settings["log_ratio"],
            seed=fit.seed(settings["seed"]),
        )
        parts = {"findings": found, "predictions.csv": found.predictions}
        return Result(parts, asked.rows.notes if asked else ())

    prepare_table(job, run_fits(job, work), "predictions.csv")
