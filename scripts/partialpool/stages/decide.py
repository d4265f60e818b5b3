"""Rule decide: the final tables of the fits that passed, ready for `publish`."""

import pandas as pd

from partialpool.inference.results import Solution
from partialpool.stages.csv_files import combined_tables, write_csv
from partialpool.stages.fits import Fit, Result, run_fits
from partialpool.stages.job import Job
from partialpool.stages.workbook import write_workbook


def decide(job: Job) -> None:
    def work(fit: Fit) -> Result:
        solution: Solution = fit.get("solution")
        return Result({"answer": solution.tables})

    fits = run_fits(job, work)
    if all(fit.failed for fit in fits):
        return
    by, folder = job.settings["by"], job.output["work"]
    tables = combined_tables(fits, "answer", by)
    sheets = {"groups": tables.groups, "population": tables.population}
    for name, table in sheets.items():
        write_csv(table, folder / f"{name}.csv")
    if by:
        verdicts = [(fit.value, not fit.failed, " ".join(fit.outcome.reasons)) for fit in fits]
        sheets["verdicts"] = pd.DataFrame(verdicts, columns=["value", "passed", "reasons"])
    write_workbook(sheets, folder / "results.xlsx")
