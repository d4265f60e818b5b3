"""A table of text, ready for the page."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partialpool.figures.scales import Interval, Scale, decimals_for

TEXT, PROSE = "text", "text prose"  # kinds of column, as CSS classes; the default is numbers


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    kind: str = ""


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


def from_rows(headings: dict[str, str], rows: Iterable[Sequence[str]]) -> list[Column]:
    """`headings` gives each column's kind. Columns with nothing in them are left out."""
    cells = list(zip(*rows, strict=True)) or [()] * len(headings)
    columns = [
        Column(name, own, kind) for (name, kind), own in zip(headings.items(), cells, strict=True)
    ]
    return columns[:1] + [column for column in columns[1:] if any(column.cells)]


def common_decimals(scale: Scale, found: Interval) -> list[int]:
    """For each row: those of a middling one, or more where its own interval needs them."""
    widths = scale.shown(found.high) - scale.shown(found.low)
    known = widths[np.isfinite(widths)]
    usual = decimals_for(float(np.median(known)) if len(known) else 1.0)
    return [max(usual, decimals_for(width) - 1) if width > 0 else usual for width in widths]


def estimate_columns(heading: str, scale: Scale, found: Interval) -> list[Column]:
    decimals = common_decimals(scale, found)
    middles = [
        scale.text(value, places) for value, places in zip(found.middle, decimals, strict=True)
    ]
    spans = [scale.span(found.at(row), places) for row, places in enumerate(decimals)]
    return [Column(heading, middles), Column("95% interval", spans)]
