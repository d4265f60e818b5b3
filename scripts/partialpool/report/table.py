"""A table of text, ready for the page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partialpool.figures.scales import MISSING, Interval, Scale

TEXT, PROSE = "text", "text prose"  # kinds of column, as CSS classes; the default is numbers


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    kind: str = ""

    @property
    def least_width(self) -> int:
        """In characters. Text wraps, but a narrow screen must not squeeze it to a sliver."""
        return min(24, 4 + max(map(len, self.cells), default=0)) if self.kind else 0


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    searchable: bool = False
    labels: int = 1  # the columns that name a row, which stay in sight as the rest scroll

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


def estimate_columns(
    heading: str, scale: Scale, found: Interval, decimals: Iterable[int]
) -> list[Column]:
    rows = list(enumerate(decimals))
    middles = [scale.text(found.middle[row], places) for row, places in rows]
    spans = [scale.span(found.at(row), places) for row, places in rows]
    return [Column(heading, middles), Column("95% interval", spans)]


def bracketed(heading: str, scale: Scale, found: Interval) -> Column:
    """Estimates with their intervals in one column, and the unit in its heading."""
    cells = [
        MISSING
        if np.isnan(found.low[row])
        else f"{scale.bare(found.middle[row], places)} ({scale.span(found.at(row), places)})"
        for row, places in enumerate(scale.common_decimals(found))
    ]
    return Column(scale.headed(heading), cells)
