"""Rule workbook: cautions.csv, and results.xlsx with the answer and its cautions."""

from functools import partial

import pandas as pd

from partialpool import api
from partialpool.record import FitRecord
from partialpool.stacking import PUBLISHED, stack, stack_tables
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.spreadsheet import reader_first, write_workbook


def _verdict(fit: FitRecord) -> tuple[str | None, bool, str]:
    return fit.outcome.value, fit.answer is not None, " ".join(fit.outcome.reasons)


def workbook(job: Job) -> None:
    fits, by = Fits(job), job.analysis.by
    tables = stack_tables(fits, by, lambda fit: fit.answer)
    verified = (fit for fit in fits if fit.answer)
    cautions = stack(verified, by, partial(api.cautions, job.analysis))
    write_csv(cautions, job.output("cautions.csv"))
    sheets = {"groups": tables.groups, "population": tables.population}
    # Only the rows say what a formula's estimands are, so a fit is asked, and not the keys.
    if engine := next((fit.engine for fit in fits if fit.answer), None):
        headline, factor = engine.model.estimands[-1], engine.model.groups.factor
        sheets["groups"] = reader_first(tables.groups, headline.name, factor)
        sheets["population"] = reader_first(tables.population, str(headline.overall))
    if len(effects := stack(fits, by, PUBLISHED["effects"])):
        sheets["effects"] = effects
    sheets["cautions"] = cautions
    if by:
        columns = ["value", "passed", "reasons"]
        sheets["verdicts"] = pd.DataFrame(map(_verdict, fits), columns=columns)
    write_workbook(sheets, job.output("results.xlsx"))
