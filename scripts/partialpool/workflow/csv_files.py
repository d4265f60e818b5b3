"""The tables of all of an analysis's fits, as one."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from partialpool.results import SUMMARY_COLUMNS, Tables
from partialpool.workflow.fits import Fit, passed
from partialpool.workflow.job import Job

Labelled = Iterable[tuple[str | None, pd.DataFrame]]


def combine(tables: Labelled, by: str | None) -> pd.DataFrame:
    """Stack the fits' tables under a first column that is named after `by`."""
    pairs = list(tables)
    if not pairs:
        return pd.DataFrame(columns=["parameter", *SUMMARY_COLUMNS])
    if by is None:
        return pairs[0][1]
    combined = pd.concat([table for _, table in pairs], ignore_index=True)
    values = [value for value, table in pairs for _ in range(len(table))]
    combined.insert(0, f"by_{by}" if by in combined.columns else by, values)
    return combined


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False, lineterminator="\n")


def combined_tables(fits: Iterable[Fit], part: str, by: str | None) -> Tables:
    """`part` names stored Tables."""
    stored: list[tuple[str | None, Tables]] = [(fit.value, fit.get(part)) for fit in passed(fits)]
    return Tables(
        population=combine(((value, tables.population) for value, tables in stored), by),
        groups=combine(((value, tables.groups) for value, tables in stored), by),
    )


def write_tables(tables: Tables, output: dict[str, Path]) -> None:
    write_csv(tables.population, output["population"])
    write_csv(tables.groups, output["groups"])


def prepare_table(job: Job, fits: list[Fit], name: str) -> None:
    """Write the stored tables of this name as one file for `publish`, if any fit has passed."""
    if stored := [(fit.value, fit.get(name)) for fit in passed(fits)]:
        write_csv(combine(stored, job.settings["by"]), job.output["work"] / name)
