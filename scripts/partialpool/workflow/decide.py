"""Rule decide: the final tables of the fits that passed, ready for `publish`."""

import pandas as pd

from partialpool.decisions.columns import decide as add_decisions
from partialpool.engines.protocol import Engine
from partialpool.workflow.csv_files import combined_tables, write_csv
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.workbook import write_workbook


def decide(job: Job) -> None:
    settings = job.settings

    def baseline(engine: Engine) -> int | None:
        if not settings["baseline"]:
            return None
        from partialpool.data import find_group

        return find_group(engine.data, settings["baseline"])

    def work(fit: Fit) -> Result:
        engine: Engine = fit.get("engine")
        answer = add_decisions(
            engine,
            fit.get("sample").state,
            fit.get("solution"),
            better=settings["better"],
            threshold=settings["threshold"],
            baseline=baseline(engine),
            log_ratio=settings["log_ratio"],
            seed=fit.seed(settings["seed"]),
        )
        return Result({"answer": answer})

    fits = run_fits(job, work)
    if all(fit.failed for fit in fits):
        return
    by, folder = settings["by"], job.output["work"]
    tables = combined_tables(fits, "answer", by)
    sheets = {"groups": tables.groups, "population": tables.population}
    for name, table in sheets.items():
        write_csv(table, folder / f"{name}.csv")
    if by:
        verdicts = [(fit.value, not fit.failed, " ".join(fit.outcome.reasons)) for fit in fits]
        sheets["verdicts"] = pd.DataFrame(verdicts, columns=["value", "passed", "reasons"])
    write_workbook(sheets, folder / "results.xlsx")
