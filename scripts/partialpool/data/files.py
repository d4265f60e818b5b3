"""Which reader a file goes to. Each is imported only when needed."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from partialpool.config.analysis import Reading
from partialpool.data.table import Place, Table, Wanted, require_row_limit
from partialpool.errors import UserError

_NO_TIME = r"( 00:00:00)?(\.0+)?$"
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path, wanted: Wanted, reading: Reading) -> Table:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Paths start at the working directory.")
    suffix = path.suffix.lower()
    try:
        if suffix in _SPREADSHEETS:
            from partialpool.data.spreadsheets import read_spreadsheet

            return read_spreadsheet(path, wanted, reading)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, wanted)
        from partialpool.data.delimited import read_delimited

        return read_delimited(path, wanted, reading)
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise UserError(
            f"{path}: it cannot be read as a {suffix} file ({error}). Export it again."
        ) from None


def _read_parquet(path: Path, wanted: Wanted) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        require_row_limit(file.metadata.num_rows, str(path))
        header = file.schema_arrow.names
        cells = {}
        for name, position in wanted.locate(header, str(path)).items():
            column = file.read([header[position]]).column(0)
            numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            if pa.types.is_decimal(column.type):
                column, numeric = column.cast(pa.float64()), True
            elif pa.types.is_timestamp(column.type):  # a date reads as it would in a CSV file
                column = pc.replace_substring_regex(column.cast(pa.string()), _NO_TIME, "")
            cells[name] = column if numeric else column.cast(pa.string())
    return Table(Place(str(path), "row"), cells)
