"""Tables whose columns have types: DataFrames, and the formats that store such tables.

Numbers stay numbers. Everything else becomes the text that a CSV file would hold, so that one
set of rules reads every source.
"""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from partialpool.data.table import HEADER_SEARCH, Place, Table, Wanted, require_row_limit
from partialpool.errors import UserError

_MIDNIGHT = r"( 00:00:00)?(\.0+)?$"


def read_frame(frame: pd.DataFrame, wanted: Wanted, name: str) -> Table:
    """Named levels of the index count as columns. Rows are numbered from 1."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"{name}: give a pandas DataFrame or a path, not {type(frame).__name__}.")
    require_row_limit(len(frame), name)
    header = list(map(str, frame.columns))
    levels = {str(key): at for at, key in enumerate(frame.index.names) if key is not None}
    header += [key for key in levels if key not in header]
    table = Table(Place(name, "row"), {})
    first_rows = frame.head(HEADER_SEARCH)
    marks = wanted.marking(header[: frame.shape[1]], lambda at: first_rows.iloc[:, at])
    for key, at in (wanted.locate(header, name) | marks).items():
        in_index = at >= frame.shape[1]
        values = frame.index.get_level_values(levels[header[at]]) if in_index else frame.iloc[:, at]
        if isinstance(values.dtype, pd.SparseDtype | pd.PeriodDtype | pd.IntervalDtype):
            values = values.astype(object)
        column = _to_arrow(values)
        if column is None:
            add_cells(table, key, np.where(pd.isna(values), "", values.astype(object)).tolist())
        else:
            add_column(table, key, column)
    return table


def _to_arrow(values: pd.Series | pd.Index) -> pa.ChunkedArray | None:
    """None for a column of mixed or unusual Python objects."""
    try:
        column = pa.array(values)
    except pa.ArrowException, OverflowError, TypeError:
        return None
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    # Among Python objects, a single float would turn every long id into a float too.
    if isinstance(kind, pa.ExtensionType) or (
        values.dtype == object and pa.types.is_floating(kind)
    ):
        return None
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def add_column(table: Table, name: str, column: pa.ChunkedArray) -> None:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        table.cells[name] = column.cast(pa.float32()) if kind == pa.float16() else column
        return
    if pa.types.is_nested(kind):
        raise UserError(
            f"{table.place.file}, column {name!r}: its cells hold lists or records. "
            "Give each value a row or a column of its own."
        )
    if isinstance(kind, pa.BaseExtensionType):  # such as UUIDs
        add_cells(table, name, ["" if cell is None else cell for cell in column.to_pylist()])
        return
    if pa.types.is_duration(kind):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        seconds = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), ticks)
        column = pc.binary_join_element_wise("PT", seconds.cast(pa.string()), "S", "")
    text = column.cast(pa.string())
    if pa.types.is_decimal(kind):  # as a label it needs every digit, which a float cannot hold
        table.stored[name] = text.cast(pa.float64()).to_numpy()
    if pa.types.is_decimal(kind) or pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(text, _MIDNIGHT, "")
    table.cells[name] = text


def add_cells(table: Table, name: str, cells: Sequence[object]) -> None:
    """A column in which each cell has a type of its own, as in a spreadsheet."""
    table.cells[name] = pa.chunked_array([list(map(shown, cells))], pa.string())
    table.stored[name] = np.array(
        [cell if is_number(cell) else np.nan for cell in cells], dtype=float
    )


def is_number(cell: object) -> bool:
    return isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)


def shown(cell: object) -> str:
    if isinstance(cell, timedelta):
        return f"PT{shown(cell.total_seconds())}S"  # as ISO 8601 writes a duration
    return str(cell).removesuffix(".0") if is_number(cell) else str(cell)
