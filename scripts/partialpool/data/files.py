"""Which reader a source goes to. Each is imported only when needed."""

import csv
import lzma
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
lazy import pandas as pd

from partialpool.config.analysis import Reading
from partialpool.data.table import Table, Wanted, unsupported
from partialpool.errors import UserError

type Source = str | Path | pd.DataFrame

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COLUMNAR = {".parquet": "parquet", ".pq": "parquet", ".feather": "ipc", ".arrow": "ipc"}
_STATISTICAL = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
_NO_TABLES = (".json", ".jsonl", ".xml", ".html", ".htm", ".pdf", ".rds", ".rdata", ".rda")
_DAMAGE = (
    *(OSError, EOFError, UnicodeError, NotImplementedError, csv.Error, pa.ArrowException),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)


def read_table(source: Source, wanted: Wanted, reading: Reading, frame_name: str) -> Table:
    """`frame_name` is what messages call a DataFrame."""
    if not isinstance(source, str | Path):
        from partialpool.data.typed import read_frame

        return read_frame(source, wanted, frame_name)
    path = Path(source).expanduser()
    try:
        if not path.exists():
            raise UserError(f"{path}: there is no such file. Paths start at the working directory.")
        return _read_file(path, wanted, reading)
    except PermissionError:
        raise UserError(f"{path}: you have no permission to read it.") from None
    except MemoryError:
        raise UserError(
            f"{path}: it does not fit in memory. Split it, or give the job more."
        ) from None
    except _DAMAGE as error:
        kind = "one table" if path.is_dir() else f"a {path.suffix.lower() or 'text'} file"
        fault = f"{path}: it cannot be read as {kind}"
        raise UserError(
            f"{fault} ({error}). Export it again.", f"{fault}. Export it again."
        ) from None


def _read_file(path: Path, wanted: Wanted, reading: Reading) -> Table:
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if suffix in _NO_TABLES:
        raise unsupported(path)
    if suffix in _SPREADSHEETS:
        from partialpool.data.spreadsheets import read_spreadsheet

        return read_spreadsheet(path, wanted, reading)
    if suffix in _COLUMNAR:
        from partialpool.data.columnar import read_columnar

        return read_columnar(path, _COLUMNAR[suffix], wanted)
    if suffix in _STATISTICAL:
        from partialpool.data.statistical import read_statistical

        return read_statistical(path, _STATISTICAL[suffix], wanted, reading)
    from partialpool.data.delimited import read_delimited

    return read_delimited(path, wanted, reading)
