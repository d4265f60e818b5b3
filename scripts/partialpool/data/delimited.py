"""Text with a row to a line, and commas or the like between its cells."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from partialpool.arrays import Bools, Ints
from partialpool.config.analysis import Reading
from partialpool.config.limits import MAX_LINE
from partialpool.data.footnotes import without_footnotes
from partialpool.data.table import HEADER_SEARCH, SPACES, Place, Table, Wanted, counted, trimmed
from partialpool.data.text_files import NAME_ENCODING, TextFile, open_text
from partialpool.errors import UserError

_WITNESS = ""  # no wanted column has this name
_DELIMITERS = "\t;,|"


def read_delimited(path: Path, wanted: Wanted, reading: Reading) -> Table:
    csv.field_size_limit(MAX_LINE)  # as long a cell as pyarrow takes
    file = open_text(path, reading)
    with file.text() as text:
        lines = list(islice(text, (reading.header_row or HEADER_SEARCH) + HEADER_SEARCH))
    if not "".join(lines).strip() or len(lines) < (reading.header_row or 1):
        raise UserError(f"{path}: the file is empty{' at `header_row`' if lines else ''}.")

    at, header, delimiter = _header(lines, wanted, reading)
    cure = "If this line is not the header, set `header_row`; if it is split wrongly, `delimiter`."
    positions = wanted.locate(header, f"{path}, line {at + 1}", cure)
    if not "".join(lines[at + 1 :]).strip() and len(lines) >= file.line_count:
        raise UserError(f"{path}: there are no rows below the header.")
    above, width = at + 1 + sum(name.count("\n") for name in header), len(header)

    first_rows = [_split([line], delimiter) for line in lines[above:]]
    positions |= wanted.marking(header, lambda at: (row[at] for row in first_rows if at < len(row)))
    # One more column tells a blank row from a row that lacks every wanted value.
    spare = (at for at, name in enumerate(header) if name and at not in positions.values())
    positions[_WITNESS] = next(spare, min(positions.values()))
    regular, irregular = _parse(file, delimiter, above, width, positions)
    place = Place(str(path), "line", above + 1)
    if above + regular.num_rows + len(irregular) != file.line_count:
        place = Place(str(path), "line", numbers=_first_lines(file, delimiter, above, width))
    cells = {name: regular[str(position)] for name, position in positions.items()}
    misfits: dict[int, int] = {}
    if irregular:
        cells, misfits = _restore(cells, irregular, positions, width, delimiter)
    blank = _blank_rows(list(cells.values()))
    columns = {position: cells[name] for name, position in positions.items()}
    del cells[_WITNESS]
    guessed = "Windows-1252" if file.encoding == "cp1252" and not reading.encoding else None
    table = Table(place, cells, blank=blank, delimiter=delimiter, code_page=guessed)
    table = without_footnotes(table, [columns[position] for position in sorted(columns)])
    _refuse_misfits(table, misfits, width)
    return table


def _split(lines: Sequence[str], delimiter: str) -> list[str]:
    """The first row of these lines. Spaces that line up columns count as one."""
    if delimiter == " ":
        return next(csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True), [])
    return next(csv.reader(lines, delimiter=delimiter), [])


def _header(lines: list[str], wanted: Wanted, reading: Reading) -> tuple[int, list[str], str]:
    """Its line, its names and its delimiter."""

    def best(delimiters: list[str]) -> tuple[int, list[str], str]:
        rows = [_split(lines[at:], mark) for at, mark in enumerate(delimiters)]
        at = wanted.header_among(rows, reading.header_row)
        return at, rows[at], delimiters[at]

    at, header, delimiter = best([reading.delimiter or _delimiter(line) for line in lines])
    # Spaces come last, since a title may well mention the columns' names.
    if not reading.delimiter and wanted.count_in(header) < 2:
        spaced = best([" "] * len(lines))
        if wanted.count_in(spaced[1]) > max(1, wanted.count_in(header)):
            at, header, delimiter = spaced
    if delimiter == " " and _has_row_names(lines[at + 1 :], len(header)):
        header = ["", *header]
    return at, header, delimiter


def _has_row_names(lines: list[str], width: int) -> bool:
    """R starts each row with its number or its quoted name, and gives that column no header."""
    rows = [(line, _split([line], " ")) for line in lines if line.strip()]
    named = all(
        len(row) == width + 1 and (line[0] == '"' or row[0].isdigit()) for line, row in rows
    )
    return named and len({row[0] for _, row in rows}) == len(rows)


def _blank_rows(columns: list[pa.ChunkedArray]) -> Bools:
    blank = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        if blank.any():
            empty = [pc.equal(pc.utf8_trim(chunk, SPACES), "") for chunk in column.chunks]
            blank &= pa.chunked_array(empty, pa.bool_()).to_numpy()
    return blank


def _delimiter(line: str) -> str:
    """Sniffed line by line, so that titles and decimal commas do not mislead about the header."""
    marks = [mark for mark in _DELIMITERS if mark in line[:2000]]
    if len(marks) < 2 and '"' not in line:  # nothing to choose between, and sniffing is slow
        return marks[0] if marks else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(line[:2000].replace("'", ""), _DELIMITERS).delimiter
    except csv.Error:  # a single column
        return ","


def _parse(
    file: TextFile, delimiter: str, above: int, width: int, positions: dict[str, int]
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that are as wide as the header, and the text of the others by row."""
    irregular: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        irregular[row.number - above - 1] = row.text
        return "skip"

    columns = sorted({str(position) for position in positions.values()})
    try:
        with file.bytes() as stream:
            regular = arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=False,  # threads lose the row numbers
                    skip_rows=above,
                    column_names=list(map(str, range(width))),
                    encoding=file.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
                ),
            )
    except (UnicodeError, pa.ArrowInvalid) as error:
        _first_lines(file, delimiter, above, width)  # names an unclosed quote, if that is why
        fault = f"{file.path}: it cannot be read as {file.encoding}"
        raise UserError(
            f"{fault} ({error}). {NAME_ENCODING}", f"{fault}. {NAME_ENCODING}"
        ) from None
    return regular, irregular


def _first_lines(file: TextFile, delimiter: str, above: int, width: int) -> Ints:
    """The line on which each row starts, for files whose quoted cells span lines."""
    starts, cells = [above + 1], []
    spanned: list[str] = []

    def remembered(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            spanned.append(line)
            yield line.removesuffix("\n") + "\n"

    with file.text() as text:
        lines = remembered(islice(text, above, None))
        reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter)
        try:
            for cells in reader:  # noqa: B007 (the last row is wanted)
                if len(spanned) > 1 and _are_rows(spanned, delimiter, width):
                    raise UserError(
                        f"{file.path}, line {starts[-1]}: a quotation mark here would join "
                        f"{len(spanned):,} rows into one cell. If it is a ditto mark, write the "
                        "value out. Otherwise close it or remove it."
                    )
                spanned.clear()
                starts.append(above + reader.line_num + 1)
            unclosed = starts[-2] if cells else None  # the quote swallowed the added empty line
        except csv.Error:
            raise UserError(
                f"{file.path}, line {starts[-1]}: a quotation mark is never closed, or a cell is "
                f"longer than the limit of {MAX_LINE >> 20} MB. Close it, or shorten the cell."
            ) from None
    if unclosed:
        raise UserError(
            f"{file.path}, line {unclosed}: a quotation mark is never closed. Close it."
        )
    return np.array(starts)


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the lines of one quoted cell would be rows of the table without the quotes."""
    widths = [line.count(delimiter) + 1 for line in lines if line.strip()]
    fitting = widths.count(width)
    return width > 1 and fitting >= 2 and 2 * fitting > len(widths)


def _refuse_misfits(table: Table, misfits: dict[int, int], width: int) -> None:
    count = len(table.blank_rows())  # any further rows were footnotes
    if not (rows := [row for row in misfits if row < count]):
        return
    place, details = table.place, ""
    cure = (
        f"Put quotes round any value that holds {table.delimiter!r}, and give every column a name."
    )
    if misfits[rows[0]] < width:
        cure = "Between spaces an empty cell cannot be seen, so write NA in it."
    if len(rows) > 1:
        cure += f" The same goes for {counted(len(rows) - 1, 'more row')}."
        details = f"All rows that do not fit the header: {place.listing(np.array(rows))}."
    raise UserError(
        f"{place.file}, line {place.number(rows[0])}: it has {counted(misfits[rows[0]], 'cell')}, "
        f"and the header {width}. {cure}",
        details=details,
    )


def _restore(
    cells: dict[str, pa.ChunkedArray],
    irregular: dict[int, str],
    positions: dict[str, int],
    width: int,
    delimiter: str,
) -> tuple[dict[str, pa.ChunkedArray], dict[int, int]]:
    """Put back the rows set aside, and give the widths of those that cannot be trusted.

    A row that only lacks, or adds, empty cells at its end can be.
    """
    values: dict[str, list[str]] = {name: [] for name in positions}
    misfits = {}
    for row, text in irregular.items():
        text = text.strip() if delimiter == " " else text
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        if any(map(trimmed, fields[width:])) or (delimiter == " " and 0 < len(fields) < width):
            misfits[row] = len(fields)
            fields = _split([text], delimiter)  # with its spaces, by which a footnote is known
        for name, position in positions.items():
            values[name].append(fields[position] if position < len(fields) else "")
    set_aside = np.zeros(len(next(iter(cells.values()))) + len(irregular), dtype=bool)
    set_aside[list(irregular)] = True
    order = np.argsort(np.argsort(set_aside, kind="stable"))
    return {
        name: pa.chunked_array([*column.chunks, pa.array(values[name], pa.string())]).take(order)
        for name, column in cells.items()
    }, misfits
