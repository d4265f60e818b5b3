"""Tables as the CSV files of the results."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from partialpool.record import FitRecord
from partialpool.results import Tables
from partialpool.stacking import stack_tables
from partialpool.workflow.job import Job


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False, lineterminator="\n")


def write_tables(
    job: Job, folder: str, fits: Iterable[FitRecord], tables: Callable[[FitRecord], Tables | None]
) -> None:
    """groups.csv and population.csv of the fits that have them, in this folder of the results."""
    stacked = stack_tables(fits, job.analysis.by, tables)
    write_csv(stacked.groups, job.output(f"{folder}/groups.csv"))
    write_csv(stacked.population, job.output(f"{folder}/population.csv"))
