"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook
lazy from openpyxl import load_workbook  # type: ignore[import-untyped]

from partialpool.config.analysis import Reading
from partialpool.config.limits import MAX_LINE
from partialpool.data.footnotes import without_footnotes
from partialpool.data.labels import find_label
from partialpool.data.table import HEADER_SEARCH, Merges, Place, Table, Wanted, some, too_long
from partialpool.data.typed import add_cells, is_number, shown
from partialpool.errors import UserError


def read_spreadsheet(path: Path, wanted: Wanted, reading: Reading) -> Table:
    _require_short_cells(path)
    try:
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), path, wanted, reading)
    except CalamineError as error:
        raise UserError(
            f"{path}: it is not a readable workbook ({error}). Save it again."
        ) from None
    where = f"{path}, sheet {sheet.name!r}"
    rows = sheet.to_python(skip_empty_area=False)
    top_rows = _top(sheet, reading)
    if len(rows) < (reading.header_row or 1):
        raise UserError(f"{where}: the sheet is empty{' at `header_row`' if rows else ''}.")
    at = wanted.header_among(top_rows, reading.header_row)
    cure = "If this row is not the header, set `header_row` or `sheet`."
    positions = wanted.locate(top_rows[at], f"{where}, row {at + 1}", cure)

    body = rows[at + 1 :]
    positions |= wanted.marking(top_rows[at], lambda at: (row[at] for row in body[:HEADER_SEARCH]))
    blank = np.array([all(not str(cell).strip() for cell in row) for row in body], dtype=bool)
    table = Table(Place(where, "row", at + 2), {}, blank=blank)
    padded = _padded_numbers(path, sheet.name, set(positions.values()))
    ranges = sheet.merged_cell_ranges if _lists_merges(path) else []
    for name, position in positions.items():
        top, height = np.arange(len(body)), np.ones(len(body), dtype=np.int64)
        for (first, column), (last, _) in ranges:
            if column == position and at < first < last:
                covered = slice(first - at - 1, last - at)
                top[covered], height[covered] = first - at - 1, len(top[covered])
                table.merges[name] = Merges(top, height)
        add_cells(table, name, [body[row][position] for row in top])
        if padded:
            cells = zip((top + at + 1).tolist(), table.cells[name].to_pylist(), strict=True)
            texts = [padded.get((row, position), text) for row, text in cells]
            table.cells[name] = pa.chunked_array([texts], pa.string())
    leftmost = next(place for place, name in enumerate(top_rows[at]) if name)
    columns = [
        pa.chunked_array([[shown(row[place]) for row in body]], pa.string())
        for place in sorted({leftmost, *positions.values()})
    ]
    return without_footnotes(table, columns)


def _require_short_cells(path: Path) -> None:
    """Ordinary sheets shrink about tenfold in their archive, and an enormous cell far more."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for part in archive.infolist():
                if part.file_size > 100 * max(MAX_LINE, part.compress_size):
                    raise too_long(str(path), "cell")


def _padded_numbers(path: Path, sheet: str, columns: set[int]) -> dict[tuple[int, int], str]:
    """By row and column, the numbers that the sheet shows with leading zeros, as in 007.

    Calamine gives no formats. openpyxl does, but is slow, so it is asked only when there is one.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        styles = zipfile.Path(archive, "xl/styles.xml")
        if not (styles.exists() and b'formatCode="00' in styles.read_bytes()):
            return {}
    padded = {}
    with path.open("rb") as file:
        cells = load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()  # some programs declare a wrong size
        for cell in (row[at] for row in cells.rows for at in columns if at < len(row)):
            layout = str(cell.number_format).replace("\\", "")
            whole = is_number(cell.value) and cell.value >= 0 and cell.value % 1 == 0
            if whole and re.fullmatch(r"00[-0 ]*", layout):
                digits = list(str(int(cell.value)).zfill(layout.count("0")))
                text = [digits.pop() if mark == "0" else mark for mark in reversed(layout)]
                padded[cell.row - 1, cell.column - 1] = "".join(digits + text[::-1])
    return padded


def _lists_merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"  # calamine cannot


def _top(sheet: CalamineSheet, reading: Reading) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=reading.header_row or HEADER_SEARCH)
    return [list(map(shown, row)) for row in rows]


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
