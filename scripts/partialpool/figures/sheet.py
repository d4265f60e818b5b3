"""A grid of panels, laid out by arithmetic: matplotlib's layout engines draw everything twice."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, offset_copy

from partialpool.figures.lettering import fitted, told_apart, width, wrapped
from partialpool.figures.style import SIZE, SMALL
from partialpool.figures.ticks import settle_ticks

# Inches, as are all lengths here. On a phone of 375 px, the narrow width gives SMALL text 10 px.
WIDTH, _NARROW_WIDTH = 6.8, 3.8
_EDGE, _LINE, _FURTHER_LINE = 0.08, 0.19, 0.15
_POINT_LABEL_ROOM = 1.4
_is_narrow = ContextVar("is_narrow", default=False)


@contextmanager
def for_a_phone() -> Iterator[None]:
    """Sheets made within this are narrow, with their panels one above another."""
    token = _is_narrow.set(True)
    try:
        yield
    finally:
        _is_narrow.reset(token)


def sheet_width() -> float:
    return _NARROW_WIDTH if _is_narrow.get() else WIDTH


def row_label_room() -> float:
    return 1.35 if _is_narrow.get() else 2.3


@dataclass(frozen=True)
class Name:
    text: str
    stand_in: str = ""  # for PNG and PDF, if no font can draw the text
    peers: Sequence[str] = ()  # the other names that it must not be mistaken for

    @property
    def tag(self) -> str:
        """The artist's label, which carries the stand-in. Legends skip one that starts with _."""
        return f"_{self.stand_in}"


def shortened(names: Sequence[Name], room: float, lines: int = 1) -> list[str]:
    """Each within `room`, and no two alike. As a last resort, their stand-ins tell them apart."""
    own = [name.text for name in names]
    texts = [
        wrapped(name.text, room, SMALL, lines)
        or told_apart(name.text, name.peers or own, room, SMALL)
        for name in names
    ]
    uses = Counter(text for text, _ in set(zip(texts, own, strict=True)))
    for place, name in enumerate(names):
        if uses[texts[place]] > 1:
            mark = f" {name.stand_in or f'#{place + 1}'}"
            texts[place] = fitted(name.text, room - width(mark, SMALL), SMALL) + mark
    return texts


def _broken(text: str, room: float, lines: int) -> str:
    """An axis label or a title, on as few lines as it needs."""
    shorter = (fitted(text, room * lines * share, SIZE) for share in (1, 0.85, 0.7))
    broken = (wrapped(each, room, SIZE, lines) for each in shorter)
    return next(filter(None, broken), None) or fitted(text, room, SIZE)


def _height(texts: Sequence[str], first_line: float) -> float:
    lines = max(len(text.splitlines()) for text in texts)
    return first_line + (lines - 1) * _FURTHER_LINE if lines else 0.0


class Sheet:
    def __init__(self, panels: int = 1, columns: int = 1, height: float = 3.0) -> None:
        """`height` is that of one panel."""
        self.width, self.is_narrow = sheet_width(), _is_narrow.get()
        columns = 1 if self.is_narrow else columns
        self.figure = Figure(figsize=(self.width, height))
        self.axes = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(panels)]
        self.columns, self.height = min(columns, panels), height
        self.whole: list[Any] = []  # the axis objects whose ticks must be whole numbers
        self._margins = {"left": 0.0, "right": 0.0}
        self._points: list[tuple[Axes, float, float, Name]] = []

    def name_rows(
        self, names: Sequence[Name], places: Any = None, side: str = "left", lines: int = 1
    ) -> None:
        """Text beside the outermost panels. By default, rows run down from 0 in every panel."""
        if places is None:
            places = range(len(names))
            for axes in self.axes:
                axes.set(ylim=(len(names) - 0.4, -0.6), yticks=[])
                axes.spines["left"].set_visible(False)
                axes.grid(axis="x")
        edge, align = (0, "right") if side == "left" else (1, "left")
        texts = shortened(names, row_label_room(), lines)
        for axes in self.axes[edge * (self.columns - 1) :: self.columns]:
            beside = offset_copy(axes.get_yaxis_transform(), self.figure, x=0.12 * edge - 0.06)
            for place, name, text in zip(places, names, texts, strict=True):
                level = "center" if "\n" in text else "center_baseline"
                options: dict[str, Any] = {"ha": align, "va": level, "size": SMALL}
                axes.text(edge, place, text, transform=beside, label=name.tag, **options)
        widest = max(width(line, SMALL) for text in texts for line in text.split("\n"))
        self._margins[side] = max(self._margins[side], widest * 1.03 + 0.06)

    def name_point(self, axes: Axes, x: float, y: float, name: Name) -> None:
        """Written beside the point if there is room. Earlier points have the first choice."""
        self._points.append((axes, x, y, name))

    def lay_out(self) -> None:
        rows = math.ceil(len(self.axes) / self.columns)
        top = _EDGE + self._legend()
        for axes in self.axes:
            axes.set_ylabel(_broken(axes.get_ylabel(), self.height + 0.2, 2))
        gutters = [
            self._gutter(self.axes[column :: self.columns]) for column in range(self.columns)
        ]
        gutters[0] += self._margins["left"]
        right = max(self._margins["right"] + _EDGE, 0.3)
        across = (self.width - sum(gutters) - right) / self.columns
        room = across + 2 * (min(gutters[0], right) - _EDGE if self.columns == 1 else 0.1)
        for axes in self.axes:
            axes.title.set_text(_broken(axes.get_title(), room, 3))
            axes.set_xlabel(_broken(axes.get_xlabel(), room, 3))
        above = _height([axes.get_title() for axes in self.axes], _LINE * 1.2)
        above += _LINE * any(a.xaxis.get_tick_params().get("labeltop", False) for a in self.axes)
        below = 0.3 + _height([axes.get_xlabel() for axes in self.axes], _LINE * 1.2)
        total = top + rows * (above + self.height + below)
        self.figure.set_size_inches(self.width, total)
        for position, axes in enumerate(self.axes):
            row, column = divmod(position, self.columns)
            left = sum(gutters[: column + 1]) + column * across
            bottom = total - top - (row + 1) * (above + self.height + below) + below
            page = np.tile([self.width, total], 2)
            axes.set_position(tuple(np.array([left, bottom, across, self.height]) / page))
            settle_ticks(axes.xaxis, across, True, axes.xaxis in self.whole)
            axes.xaxis.set_label_coords(0.5, -0.27 / self.height)
            inset = _height([axes.get_ylabel()], _LINE) + (_EDGE if column == 0 else 0.2) - 0.04
            axes.yaxis.set_label_coords((inset - gutters[column]) / across, 0.5)
        self._place_names()

    def _gutter(self, column: list[Axes]) -> float:
        """The room left of a column of panels."""
        ticks = max(
            settle_ticks(a.yaxis, self.height, False, a.yaxis in self.whole) for a in column
        )
        label = _height([axes.get_ylabel() for axes in column], _LINE)
        gap = _EDGE if column[0] is self.axes[0] else 0.2
        return gap + label + ticks + 0.12

    def _legend(self) -> float:
        """One legend above all panels, and its height."""
        entries = {
            fitted(label, 3, SMALL): handle
            for axes in self.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if not entries:
            return 0.04
        widths = [width(label, SMALL) + 0.47 for label in entries]
        for rows in range(1, len(entries) + 1):
            columns = np.array_split(widths, math.ceil(len(entries) / rows))
            if sum(column.max() for column in columns) < self.width:
                break
        legend = self.figure.legend(
            entries.values(),
            entries,
            loc="upper center",
            ncols=len(columns),
            borderaxespad=0.3,
            handlelength=1.8,
            handletextpad=0.5,
            columnspacing=1.5,
        )
        for handle in filter(None, legend.legend_handles):
            handle.set(rasterized=False, alpha=None)
            if hasattr(handle, "set_markersize"):
                handle.set_markersize(4.5)
        return 0.1 + _LINE * rows

    def _spots(self, x: float, y: float, across: float) -> Iterator[tuple[Bbox, str]]:
        for rise, side in product((0, 0.1, -0.1), ("left", "right")):
            start = x + 0.06 if side == "left" else x - 0.06 - across
            yield Bbox.from_bounds(start, y + rise - 0.06, across, 0.12), side

    def _place_names(self) -> None:
        inches = self.figure.dpi_scale_trans
        points = [(a.transData - inches).transform((x, y)) for a, x, y, _ in self._points]
        marked = [
            (axes.transData - inches).transform(line.get_xydata())
            for axes in {point[0] for point in self._points}
            for line in axes.lines
            if line.get_linestyle() == "None"
        ]
        dots = np.vstack([np.empty((0, 2)), *marked])
        taken: list[Bbox] = []
        texts = shortened([point[-1] for point in self._points], _POINT_LABEL_ROOM)
        for (axes, _, _, name), (x, y), text in zip(self._points, points, texts, strict=True):
            frame = axes.bbox.transformed(inches.inverted())
            for box, side in self._spots(x, y, width(text, SMALL)):
                inside = frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1)
                if inside and not box.count_overlaps(taken) + box.padded(0.025).count_contains(
                    dots
                ):
                    taken.append(box)
                    anchor = (box.x0 if side == "left" else box.x1, box.y0 + 0.02)
                    backing = {"facecolor": "white", "alpha": 0.7, "lw": 0, "pad": 0.5}
                    axes.annotate(
                        text,
                        tuple((inches - axes.transAxes).transform(anchor)),
                        xycoords="axes fraction",
                        ha=side,
                        size=SMALL,
                        label=name.tag,
                        bbox=backing,
                    )
                    break


@dataclass(frozen=True)
class Chart:
    name: str  # the stem of its files
    section: str  # the id of one of the report's
    title: str
    caption: str
    sheet: Sheet
