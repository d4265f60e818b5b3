"""Which reader a file goes to. Each is imported only when needed."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa

from partialpool.config.analysis import Reading
from partialpool.data.table import Table, Wanted
from partialpool.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame"

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(source: Source, wanted: Wanted, reading: Reading, frame_name: str) -> Table:
    """`frame_name` is what messages call a DataFrame."""
    if not isinstance(source, str | Path):
        from partialpool.data.typed import read_frame

        return read_frame(source, wanted, frame_name)
    path = Path(source).expanduser()
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Paths start at the working directory.")
    suffix = path.suffix.lower()
    try:
        if suffix in _SPREADSHEETS:
            from partialpool.data.spreadsheets import read_spreadsheet

            return read_spreadsheet(path, wanted, reading)
        if suffix in (".parquet", ".pq"):
            from partialpool.data.typed import read_parquet

            return read_parquet(path, wanted)
        from partialpool.data.delimited import read_delimited

        return read_delimited(path, wanted, reading)
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise UserError(
            f"{path}: it cannot be read as a {suffix} file ({error}). Export it again.",
            f"{path}: it cannot be read as a {suffix} file. Export it again.",
        ) from None
