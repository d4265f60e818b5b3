"""The files of Stata, SPSS and SAS."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyreadstat

from partialpool.config.analysis import Reading
from partialpool.data.table import HEADER_SEARCH, Table, Wanted, require_row_limit
from partialpool.data.typed import read_frame, shown
from partialpool.errors import UserError


def read_statistical(path: Path, kind: str, wanted: Wanted, reading: Reading) -> Table:
    """Values that the file declares to be missing are read as missing."""

    def read(**options: Any) -> Any:
        try:
            reader = getattr(pyreadstat, f"read_{kind}")
            return reader(path, encoding=reading.encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise OSError(error) from None

    _, about = read(metadataonly=True)
    if about.number_columns == 0:
        raise UserError(f"{path}: the file is empty.")
    require_row_limit(about.number_rows or 0, str(path))
    positions = wanted.locate(about.column_names, str(path))
    if wanted.subtotal_marks:
        first_rows = read(row_limit=HEADER_SEARCH)[0].replace(about.variable_value_labels)
        positions |= wanted.marking(about.column_names, lambda at: first_rows.iloc[:, at])
    own_names = {name: about.column_names[at] for name, at in positions.items()}
    frame, _ = read(usecols=list(set(own_names.values())))
    for own in frame:
        # Single precision is kept, so that ids which it has rounded can be told.
        if about.readstat_variable_types[own] == "float" and frame[own].dtype == float:
            frame[own] = frame[own].astype("float32")
    table = read_frame(frame, Wanted(tuple(own_names)), str(path))
    for name, own in own_names.items():
        words = about.variable_value_labels.get(own)
        if words and pd.api.types.is_numeric_dtype(frame[own]):
            _add_value_labels(table, name, frame[own], words)
    return table


def _add_value_labels(table: Table, name: str, codes: pd.Series, words: dict[Any, str]) -> None:
    """As a label or a category a cell reads as its words, and as a number it stays its code."""
    uses = Counter(words.values())
    texts = {code: shown(code) for code in codes.dropna().unique()}
    texts |= {code: f"{w} ({shown(code)})" if uses[w] > 1 else w for code, w in words.items()}
    cells = pa.array(codes.map(texts).fillna("").tolist(), pa.string())
    table.cells[name], table.stored[name] = pa.chunked_array([cells]), codes.to_numpy(float)
