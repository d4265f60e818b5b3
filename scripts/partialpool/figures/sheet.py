"""A grid of panels, laid out by arithmetic: matplotlib's layout engines draw everything twice."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, offset_copy

from partialpool.figures.lettering import fitted, width
from partialpool.figures.style import SIZE, SMALL
from partialpool.figures.ticks import settle_ticks

WIDTH = 6.8  # inches, as are all lengths here
_EDGE, _LINE = 0.08, 0.19
_ROW_LABEL_ROOM, _POINT_LABEL_ROOM = 2.3, 1.4


@dataclass(frozen=True)
class Name:
    text: str
    stand_in: str = ""  # for PNG and PDF, if no font can draw the text

    @property
    def tag(self) -> str:
        """The artist's label, which carries the stand-in. Legends skip one that starts with _."""
        return f"_{self.stand_in}"


class Sheet:
    def __init__(self, panels: int = 1, columns: int = 1, height: float = 3.0) -> None:
        """`height` is that of one panel."""
        self.figure = Figure(figsize=(WIDTH, height))
        self.axes = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(panels)]
        self.columns, self.height = min(columns, panels), height
        self.whole: list[Any] = []  # the axis objects whose ticks must be whole numbers
        self._margins = {"left": 0.0, "right": 0.0}
        self._points: list[tuple[Axes, float, float, Name]] = []

    def name_rows(self, names: Sequence[Name], places: Any = None, side: str = "left") -> None:
        """Text beside the outermost panel. By default, rows run down from 0 in every panel."""
        if places is None:
            places = range(len(names))
            for axes in self.axes:
                axes.set(ylim=(len(names) - 0.4, -0.6), yticks=[])
                axes.spines["left"].set_visible(False)
                axes.grid(axis="x")
        axes, edge, align = (
            (self.axes[0], 0, "right") if side == "left" else (self.axes[-1], 1, "left")
        )
        beside = offset_copy(axes.get_yaxis_transform(), self.figure, x=0.12 * edge - 0.06)
        for place, name in zip(places, names, strict=True):
            text = fitted(name.text, _ROW_LABEL_ROOM, SMALL)
            options: dict[str, Any] = {"ha": align, "va": "center_baseline", "size": SMALL}
            axes.text(edge, place, text, transform=beside, label=name.tag, **options)
            self._margins[side] = max(self._margins[side], width(text, SMALL) * 1.03 + 0.06)

    def name_point(self, axes: Axes, x: float, y: float, name: Name) -> None:
        """Written beside the point if there is room. Earlier points have the first choice."""
        self._points.append((axes, x, y, name))

    def lay_out(self) -> None:
        rows = math.ceil(len(self.axes) / self.columns)
        top = _EDGE + self._legend()
        gutters = [
            self._gutter(self.axes[column :: self.columns]) for column in range(self.columns)
        ]
        gutters[0] += self._margins["left"]
        right = max(self._margins["right"] + _EDGE, 0.3)
        across = (WIDTH - sum(gutters) - right) / self.columns
        above = _LINE * 1.2 * any(axes.get_title() for axes in self.axes)
        above += _LINE * any(a.xaxis.get_tick_params().get("labeltop", False) for a in self.axes)
        below = 0.3 + _LINE * 1.2 * any(axes.get_xlabel() for axes in self.axes)
        total = top + rows * (above + self.height + below)
        self.figure.set_size_inches(WIDTH, total)
        for position, axes in enumerate(self.axes):
            row, column = divmod(position, self.columns)
            left = sum(gutters[: column + 1]) + column * across
            bottom = total - top - (row + 1) * (above + self.height + below) + below
            axes.set_position((left / WIDTH, bottom / total, across / WIDTH, self.height / total))
            settle_ticks(axes.xaxis, across, True, axes.xaxis in self.whole)
            room = across + 2 * (min(left, right) - _EDGE if self.columns == 1 else 0.1)
            axes.title.set_text(fitted(axes.get_title(), room, SIZE))
            axes.set_xlabel(fitted(axes.get_xlabel(), room, SIZE))
            axes.set_ylabel(fitted(axes.get_ylabel(), self.height + 0.2, SIZE))
            axes.xaxis.set_label_coords(0.5, -0.27 / self.height)
            inset = _LINE + (_EDGE if column == 0 else 0.2) - 0.04
            axes.yaxis.set_label_coords((inset - gutters[column]) / across, 0.5)
        self._place_names()

    def _gutter(self, column: list[Axes]) -> float:
        """The room left of a column of panels."""
        ticks = max(
            settle_ticks(a.yaxis, self.height, False, a.yaxis in self.whole) for a in column
        )
        labelled = any(axes.get_ylabel() for axes in column)
        gap = _EDGE if column[0] is self.axes[0] else 0.2
        return gap + _LINE * labelled + ticks + 0.12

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
            if sum(column.max() for column in columns) < WIDTH:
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
        for (axes, _, _, name), (x, y) in zip(self._points, points, strict=True):
            text = fitted(name.text, _POINT_LABEL_ROOM, SMALL)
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
    section: str  # of the report: "groups", "decisions", "fit", "pooling" or "computation"
    title: str
    caption: str
    sheet: Sheet
