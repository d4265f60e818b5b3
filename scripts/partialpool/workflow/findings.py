"""Rule findings: predictions, and checks of the model."""

from partialpool.checks.examine import examine
from partialpool.engines.protocol import Engine
from partialpool.model.design import Cases
from partialpool.workflow.csv_files import prepare_table
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job


def findings(job: Job) -> None:
    settings = job.settings

    def cases(fit: Fit, engine: Engine) -> Cases | None:
        if not job.input["predict"]:
            return None
        from partialpool.data import read_cases

        return read_cases(
            job.input["predict"][0],
            settings["reading"],
            engine.data,
            [fit.value] if fit.value else [],
        )

    def work(fit: Fit) -> Result:
        engine: Engine = fit.get("engine")
        asked = cases(fit, engine)
        found = examine(
            engine,
            fit.get("sample").state,
            fit.get("solution"),
            asked,
            log_ratio=settings["log_ratio"],
            seed=fit.seed(settings["seed"]),
        )
        parts = {"findings": found, "predictions.csv": found.predictions}
        return Result(parts, asked.rows.notes if asked else ())

    prepare_table(job, run_fits(job, work), "predictions.csv")
