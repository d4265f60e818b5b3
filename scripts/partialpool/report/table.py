"""A table of text, ready for the page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from partialpool.figures.scales import Interval, Scale

TEXT, PROSE = "text", "text prose"  # kinds of column, as CSS classes; the default is numbers


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    kind: str = ""

    @property
    def least_width(self) -> int:
        """In characters. Text wraps, but a narrow screen must not squeeze it to a sliver."""
        return min(24, 4 + max(map(len, self.cells), default=0)) if self.kind == TEXT else 0


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    searchable: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def rows(self) -> Iterator[tuple[str, ...]]:
        return zip(*(column.cells for column in self.columns), strict=True)


def from_rows(
    headings: dict[str, str], rows: Iterable[Sequence[str]], labels: Sequence[str] = ()
) -> list[Column]:
    """`headings` gives each column's kind, after those of `labels`, which the user named. Columns
    with nothing in them are left out."""
    kinds = [*((name, TEXT) for name in labels), *headings.items()]
    cells = list(zip(*rows, strict=True)) or [()] * len(kinds)
    columns = [Column(name, own, kind) for (name, kind), own in zip(kinds, cells, strict=True)]
    return columns[:1] + [column for column in columns[1:] if any(column.cells)]


def written(heading: str, values: Iterable[float], write: Callable[[float], str]) -> Column:
    return Column(heading, [write(value) for value in values])


def estimate_columns(heading: str, scale: Scale, found: Interval) -> list[Column]:
    decimals = scale.common_decimals(found)
    middles = [
        scale.text(value, places) for value, places in zip(found.middle, decimals, strict=True)
    ]
    spans = [scale.span(found.at(row), places) for row, places in enumerate(decimals)]
    return [Column(heading, middles), Column("95% interval", spans)]
