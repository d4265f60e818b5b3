"""CSV and TSV files, compressed or not."""

import codecs
import csv
import io
import re
from itertools import chain, islice
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from partialpool.arrays import Bools, Ints
from partialpool.config.analysis import Reading
from partialpool.data.table import (
    HEADER_SEARCH,
    SPACES,
    Place,
    Table,
    Wanted,
    require_row_limit,
    trimmed,
)
from partialpool.errors import UserError

# Left to choose among all code pages, the detector turns España into Espańa.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_WITNESS = ""  # no wanted column has this name
_DELIMITERS = "\t;,|"
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_NAME_ENCODING = "Save it as UTF-8, or name its encoding, as in `encoding: cp1250`."


def read_delimited(path: Path, wanted: Wanted, reading: Reading) -> Table:
    csv.field_size_limit(1 << 20)  # as long a cell as pyarrow takes
    line_count, sample = _survey(path)
    encoding = reading.encoding or _encoding(path, sample)
    with _text(path, encoding) as text:
        lines = list(islice(text, (reading.header_row or HEADER_SEARCH) + HEADER_SEARCH))
    if not "".join(lines).strip() or len(lines) < (reading.header_row or 1):
        raise UserError(f"{path}: the file is empty{' at `header_row`' if lines else ''}.")

    delimiters = [reading.delimiter or _delimiter(line) for line in lines]
    rows = [next(csv.reader(lines[at:], delimiter=mark)) for at, mark in enumerate(delimiters)]
    at = wanted.header_among(rows, reading.header_row)
    header, delimiter = rows[at], delimiters[at]
    cure = "If this line is not the header, set `header_row`; if it is split wrongly, `delimiter`."
    positions = wanted.locate(header, f"{path}, line {at + 1}", cure)
    if not "".join(lines[at + 1 :]).strip() and len(lines) >= line_count:
        raise UserError(f"{path}: there are no rows below the header.")
    above = at + 1 + sum(name.count("\n") for name in header)

    # One more column tells a blank row from a row that lacks every wanted value.
    spare = (at for at, name in enumerate(header) if name and at not in positions.values())
    positions[_WITNESS] = next(spare, min(positions.values()))
    regular, irregular = _parse(path, encoding, delimiter, above, len(header), positions)
    place = Place(str(path), "line", above + 1)
    if above + regular.num_rows + len(irregular) != line_count:
        place = Place(str(path), "line", numbers=_first_lines(path, encoding, delimiter, above))
    cells = {name: regular[str(position)] for name, position in positions.items()}
    if irregular:
        cells = _restore(cells, irregular, positions, len(header), delimiter, place)
    blank = _blank_rows(list(cells.values()))
    del cells[_WITNESS]
    notes: tuple[str, ...] = ()
    if encoding == "cp1252" and not reading.encoding:
        notes = ("The file was read as Windows-1252. If accents look wrong, set `encoding`.",)
    return Table(place, cells, blank=blank, delimiter=delimiter, notes=notes)


def _blank_rows(columns: list[pa.ChunkedArray]) -> Bools:
    blank = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        if blank.any():
            empty = [pc.equal(pc.utf8_trim(chunk, SPACES), "") for chunk in column.chunks]
            blank &= pa.chunked_array(empty, pa.bool_()).to_numpy()
    return blank


def _bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(str(path), compression=_COMPRESSIONS.get(path.suffix.lower()))


def _text(path: Path, encoding: str) -> io.TextIOWrapper:
    encoding = "utf-8-sig" if encoding in ("utf8", "utf-8") else encoding
    return io.TextIOWrapper(_bytes(path), encoding, errors="replace")


def _survey(path: Path) -> tuple[int, bytes]:
    """The number of lines, and a block of whole lines that shows the encoding."""
    line_count, sample, ended = 0, b"", True
    with io.BufferedReader(_bytes(path)) as stream:
        while block := stream.read(1 << 20) + stream.readline():
            if len(block) % 2 and b"\0" in block:  # the other half of a UTF-16 line end
                block += stream.read(1)
            line_count += block.count(b"\n")
            ended = block.endswith((b"\n", b"\n\0"))
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
            require_row_limit(line_count - HEADER_SEARCH, str(path))
    return line_count + (not ended), sample


def _encoding(path: Path, sample: bytes) -> str:
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    name = codecs.lookup(found["encoding"]).name if found["encoding"] else None
    # Any bytes pass for Windows-1252, but no Western word has four accented letters in a row.
    if name is None or (name == "cp1252" and re.search(rb"[\x80-\xff]{4}", sample)):
        raise UserError(
            f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. {_NAME_ENCODING} "
            "An Excel, Parquet or gzip file must end in .xlsx, .parquet or .gz."
        )
    return "utf8" if name in ("ascii", "utf-8", "utf-8-sig") else name


def _delimiter(line: str) -> str:
    """Sniffed line by line, so that titles and decimal commas do not mislead about the header."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(line[:2000].replace("'", ""), _DELIMITERS).delimiter
    except csv.Error:  # a single column
        return ","


def _parse(
    path: Path, encoding: str, delimiter: str, above: int, width: int, positions: dict[str, int]
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that are as wide as the header, and the text of the others by row."""
    irregular: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        irregular[row.number - above - 1] = row.text
        return "skip"

    columns = sorted({str(position) for position in positions.values()})
    try:
        with _bytes(path) as stream:
            regular = arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=False,  # threads lose the row numbers
                    skip_rows=above,
                    column_names=list(map(str, range(width))),
                    encoding=encoding,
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
        _first_lines(path, encoding, delimiter, above)  # names an unclosed quote, if that is why
        fault = f"{path}: it cannot be read as {encoding}"
        raise UserError(
            f"{fault} ({error}). {_NAME_ENCODING}", f"{fault}. {_NAME_ENCODING}"
        ) from None
    return regular, irregular


def _first_lines(path: Path, encoding: str, delimiter: str, above: int) -> Ints:
    """The line on which each row starts, for files whose quoted cells span lines."""
    starts, cells = [above + 1], []
    with _text(path, encoding) as text:
        ended = (line.removesuffix("\n") + "\n" for line in islice(text, above, None))
        reader = csv.reader(chain(ended, ["\n"]), delimiter=delimiter)
        try:
            for cells in reader:  # noqa: B007 (the last row is wanted)
                starts.append(above + reader.line_num + 1)
            unclosed = starts[-2] if cells else None  # the quote swallowed the added empty line
        except csv.Error:
            unclosed = starts[-1]
    if unclosed:
        raise UserError(f"{path}, line {unclosed}: a quotation mark is never closed. Close it.")
    return np.array(starts)


def _restore(
    cells: dict[str, pa.ChunkedArray],
    irregular: dict[int, str],
    positions: dict[str, int],
    width: int,
    delimiter: str,
    place: Place,
) -> dict[str, pa.ChunkedArray]:
    """Put back the rows that only lack, or add, empty cells at their end."""
    values: dict[str, list[str]] = {name: [] for name in positions}
    for row, text in irregular.items():
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        if any(map(trimmed, fields[width:])):
            raise UserError(
                f"{place.file}, line {place.number(row)}: it has {len(fields)} cells, and the "
                f"header {width}. Put quotes round any value that holds {delimiter!r}, "
                "and give every column a name."
            )
        for name, position in positions.items():
            values[name].append(fields[position] if position < len(fields) else "")
    set_aside = np.zeros(len(next(iter(cells.values()))) + len(irregular), dtype=bool)
    set_aside[list(irregular)] = True
    order = np.argsort(np.argsort(set_aside, kind="stable"))
    return {
        name: pa.chunked_array([*column.chunks, pa.array(values[name], pa.string())]).take(order)
        for name, column in cells.items()
    }
