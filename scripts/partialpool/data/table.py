"""The cells of a file's wanted columns, and how its header is found."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from partialpool.arrays import Bools, Floats, Ints
from partialpool.config.limits import MAX_LINE, MAX_ROWS
from partialpool.config.values import nearest
from partialpool.errors import UserError

HEADER_SEARCH = 100  # how many rows may lie above the header
# How a column such as sex or grade marks the row that covers all its values.
ALL_VALUES = re.compile(r"(all|total|both)( [^\W\d]+)?|(grand |sub-? ?)total|overall|combined")
_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
SPACES = " \t\r\n\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"


@dataclass(frozen=True)
class Place:
    """Where rows are in their file."""

    file: str
    word: str = "line"
    first: int = 1
    numbers: Ints | None = None  # by row, unless they simply count up from `first`

    def number(self, row: int) -> int:
        return self.first + row if self.numbers is None else int(self.numbers[row])

    def lines(self, rows: Ints) -> Ints:
        return rows + self.first if self.numbers is None else self.numbers[rows]

    def listing(self, rows: Ints) -> str:
        """As in "lines 3, 7-250"."""
        lines = self.lines(rows)
        breaks = np.diff(lines) != 1
        starts, ends = lines[np.r_[True, breaks]].tolist(), lines[np.r_[breaks, True]].tolist()
        runs = (f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
        return f"{self.word}s {', '.join(runs)}"

    def of(self, row: int, column: str) -> str:
        return f"{self.file}, {self.word} {self.number(row)}, column {column!r}"


@dataclass(frozen=True)
class Merges:
    """For each row of a spreadsheet's column, the cell that it shows."""

    top: Ints  # the row in which that cell starts
    height: Ints  # how many rows it covers

    def take(self, rows: Ints) -> Merges:
        return Merges(self.top[rows], self.height[rows])


@dataclass
class Table:
    place: Place
    cells: dict[str, pa.ChunkedArray]  # by the config's name for the column
    stored: dict[str, Floats] = field(default_factory=dict)  # numbers behind the text, or NaN
    blank: Bools | None = None  # rows with nothing in them, as opposed to missing values
    delimiter: str | None = None
    merges: dict[str, Merges] = field(default_factory=dict)  # of the columns that have any
    code_page: str | None = None  # if it was guessed
    notes: tuple[str, ...] = ()

    def blank_rows(self) -> Bools:
        count = len(next(iter(self.cells.values())))
        return np.zeros(count, dtype=bool) if self.blank is None else self.blank

    def take(self, rows: Ints) -> Table:
        return replace(
            self,
            place=replace(self.place, numbers=self.place.lines(rows)),
            cells={name: cells.take(rows) for name, cells in self.cells.items()},
            stored={name: values[rows] for name, values in self.stored.items()},
            blank=None if self.blank is None else self.blank[rows],
            merges={name: merges.take(rows) for name, merges in self.merges.items()},
        )


@dataclass(frozen=True)
class Wanted:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    subtotal_marks: bool = False  # whether to read unnamed columns that may mark subtotals

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)

    def count_in(self, header: Iterable[str]) -> int:
        return len(set(map(folded, self.names)) & set(map(folded, header)))

    def header_among(self, rows: Sequence[Sequence[str]], header_row: int | None) -> int:
        """The first row with the most wanted names or, if none has any, the widest."""
        if header_row:
            return header_row - 1
        found = [self.count_in(row) for row in rows]
        scores = found if any(found) else [sum(map(bool, row)) for row in rows]
        return scores.index(max(scores))

    def locate(self, header: Sequence[str], where: str, cure: str = "") -> dict[str, int]:
        """Each wanted column's position. An exact name wins over one in another letter case."""
        header = [trimmed(name) for name in header]
        positions = {}
        for name in self.names:
            matches = [at for at, cell in enumerate(header) if cell == name] or [
                at for at, cell in enumerate(header) if folded(cell) == folded(name)
            ]
            if len(matches) > 1:
                raise UserError(
                    f"{where}: columns {matches[0] + 1} and {matches[1] + 1} are both named "
                    f"{name!r}. Rename one of them."
                )
            if matches:
                positions[name] = matches[0]
            elif name in self.required:
                hint = nearest(name, (cell[:60] for cell in header if cell))
                if self.count_in(header):
                    cure = ""
                # In a file with no header, the hint lists the first row of data.
                fault = f"{where}: there is no column {name!r}."
                raise UserError(f"{fault} {hint} {cure}".strip(), f"{fault} {cure}".strip())
        if not positions:
            raise UserError(f"{where}: it needs one of the columns {', '.join(self.names)}.")
        return positions

    def marking(
        self, header: Sequence[str], first_cells: Callable[[int], Iterable[object]]
    ) -> dict[str, int]:
        """The positions of the other columns whose first cells have a word such as Total."""
        named = {"", *map(folded, self.names)}
        return {
            trimmed(name): at
            for at, name in enumerate(header if self.subtotal_marks else ())
            if folded(name) not in named
            and any(
                isinstance(cell, str) and ALL_VALUES.fullmatch(trimmed(cell).casefold())
                for cell in first_cells(at)
            )
        }


def trimmed(cell: str) -> str:
    text = cell.strip(SPACES)
    # A space after the separator hides the quotes from a CSV parser.
    return text[1:-1].strip(SPACES) if cell.startswith(' "') and text.endswith('"') else text


def canonical(text: str) -> str:
    """Equal for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", trimmed(text)).split())


def folded(text: str) -> str:
    """Equal for texts that may be slips for one another: St Mary's, ST MARY’S."""
    plain = unicodedata.normalize("NFKC", canonical(text)).translate(_PUNCTUATION)
    return plain.casefold().removesuffix(".") or plain


def require_row_limit(rows: int, file: str) -> None:
    if rows > MAX_ROWS:
        raise UserError(
            f"{file}: the limit is {MAX_ROWS:,} rows, and this file has more. "
            "Sum the counts by group first, or split the file."
        )


def too_long(where: str, what: str) -> UserError:
    return UserError(
        f"{where}: a {what} is longer than the limit of {MAX_LINE >> 20} MB. "
        "Check that the file is a table, and export it again."
    )


def unsupported(path: Path) -> UserError:
    return UserError(
        f"{path}: this is not a format that partialpool reads, or its name has the wrong ending. "
        "Export it as CSV, .xlsx or .parquet. Stata, SPSS, SAS and Feather files work too."
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Sequence[object], most: int = 5, between: str = ", ") -> str:
    return between.join(map(str, items[:most])) + (" and more" if len(items) > most else "")
