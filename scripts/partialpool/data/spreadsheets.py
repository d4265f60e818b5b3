"""Excel and OpenDocument workbooks."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from partialpool.config.analysis import Reading
from partialpool.data.labels import find_label
from partialpool.data.table import HEADER_SEARCH, Place, Table, Wanted, some
from partialpool.errors import UserError


def read_spreadsheet(path: Path, wanted: Wanted, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), path, wanted, reading)
    except CalamineError as error:
        raise UserError(
            f"{path}: it is not a readable workbook ({error}). Save it again."
        ) from None
    where = f"{path}, sheet {sheet.name!r}"
    rows = sheet.to_python(skip_empty_area=False)
    top = _top(sheet, reading)
    if len(rows) < (reading.header_row or 1):
        raise UserError(f"{where}: the sheet is empty{' at `header_row`' if rows else ''}.")
    at = wanted.header_among(top, reading.header_row)
    cure = "If this row is not the header, set `header_row` or `sheet`."
    positions = wanted.locate(top[at], f"{where}, row {at + 1}", cure)

    merged = sheet.merged_cell_ranges if _lists_merges(path) else None
    # A label in cells merged downwards holds for each of their rows.
    for (first, column), (last, _) in merged or ():
        for row in rows[first + 1 : last + 1] if first > at else ():
            if column < len(row):
                row[column] = rows[first][column]
    blank = [all(not str(cell).strip() for cell in row) for row in rows[at + 1 :]]
    table = Table(Place(where, "row", at + 2), {}, blank=np.array(blank, dtype=bool))
    for name, position in positions.items():
        cells = [row[position] for row in rows[at + 1 :]]
        table.cells[name] = pa.chunked_array([list(map(_shown, cells))], pa.string())
        table.stored[name] = np.array(
            [cell if type(cell) in (int, float) else np.nan for cell in cells], dtype=float
        )
    return table


def _lists_merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"  # calamine cannot


def _shown(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _top(sheet: CalamineSheet, reading: Reading) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=reading.header_row or HEADER_SEARCH)
    return [list(map(_shown, row)) for row in rows]


def _choose_sheet(
    book: CalamineWorkbook, path: Path, wanted: Wanted, reading: Reading
) -> CalamineSheet:
    """The named sheet, or else the only one that has the columns."""
    names = book.sheet_names
    named = reading.sheet
    if isinstance(named, int) and 1 <= named <= len(names) and str(named) not in names:
        names = [names[named - 1]]
    elif named is not None:
        names = [names[find_label(named, names, f"{path}: `sheet`")]]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=_lists_merges(path)) for name in names]
    scores = [max(map(wanted.count_in, _top(sheet, reading)), default=-1) for sheet in sheets]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) >= max(1, len(set(wanted.required))):
        raise UserError(
            f"{path}: several sheets have the columns ({some([repr(s.name) for s in best])}). "
            "Choose one with `sheet`."
        )
    return best[0]
