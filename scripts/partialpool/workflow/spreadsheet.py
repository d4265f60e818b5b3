"""results.xlsx, in which a label is always text: never a number, date, link or formula."""

import math
import re
from pathlib import Path

import pandas as pd
import xlsxwriter

ROWS_PER_SHEET = 1_048_575  # Excel's limit, less the header


def reader_first(table: pd.DataFrame, parameter: str, factor: str | None = None) -> pd.DataFrame:
    """With this parameter's rows at the top, this factor's first among them, and ratios or
    correlations ahead of the logarithms or Fisher's z that they come from."""
    for column, first in (("factor", factor), ("parameter", parameter)):
        if column in table:
            table = table.iloc[(table[column] != first).to_numpy().argsort(kind="stable")]
    natural = [name for name in table.columns if re.fullmatch(r"(ratio|correlation)_q[\d.]+", name)]
    others = [name for name in table.columns if name not in natural]
    place = others.index("parameter") + 1
    return table[[*others[:place], *natural, *others[place:]]]


def write_workbook(tables: dict[str, pd.DataFrame], path: Path) -> None:
    """A sheet for each table, and further sheets for one that is too long."""
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        for name, table in tables.items():
            for page, start in enumerate(range(0, max(len(table), 1), ROWS_PER_SHEET), 1):
                title = name if page == 1 else f"{name} {page}"
                _write_sheet(book, title, table.iloc[start : start + ROWS_PER_SHEET])


def _write_sheet(book: xlsxwriter.Workbook, title: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(title)
    bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
    columns = [table[name].tolist() for name in table.columns]
    for place, (name, values) in enumerate(zip(table.columns, columns, strict=True)):
        longest = max((len(value) for value in values[:1000] if isinstance(value, str)), default=10)
        sheet.set_column(place, place, min(50, max(longest, len(name) + 2) + 2))
        sheet.write_string(0, place, name, bold)
    for row, values_of_row in enumerate(zip(*columns, strict=True), 1):
        for place, value in enumerate(values_of_row):
            if isinstance(value, str):
                sheet.write_string(row, place, value, text)
            elif isinstance(value, bool):
                sheet.write_boolean(row, place, value)
            elif isinstance(value, int | float) and math.isfinite(value):
                sheet.write_number(row, place, value)
