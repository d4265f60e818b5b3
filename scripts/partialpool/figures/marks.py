"""Marks and axes that several figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from partialpool.arrays import Floats, Ints
from partialpool.figures.lettering import width, wrapped
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import Interval, Scale
from partialpool.figures.sheet import Name, Sheet, row_label_room
from partialpool.figures.style import GUIDE, OVERALL, PALE, SMALL, restyled
from partialpool.figures.view import FitView

MOST_ROWS = 80  # of a figure with a row for each group
RAW_LABEL, POOLED_LABEL = "Own data alone", "Partially pooled"
STANDS_OUT = "Stands out"
_TALLEST = 9.3  # inches of rows, which still fit on a sheet of paper
_PITCH_OF_OTHER_SCRIPTS = 0.15  # whose letters may be taller
_MOST_PEERS = 5000


def most_rows(labels: list[str]) -> int:
    letters = set("".join(labels[:MOST_ROWS]))
    is_latin = not any(letter.isalpha() and letter > "\u024f" for letter in letters)
    return MOST_ROWS if is_latin else int(_TALLEST / _PITCH_OF_OTHER_SCRIPTS) - 3


def names_of(view: FitView, units: Ints) -> list[Name]:
    peers = view.labels if len(view.labels) <= _MOST_PEERS else ()
    return [Name(view.labels[unit], f"#{unit + 1}", peers) for unit in units]


def name_points(sheet: Sheet, view: FitView, axes: Axes, units: Ints, x: Floats, y: Floats) -> None:
    """`x` and `y` run over `units`, of which the first few are named."""
    for name, across, up in zip(names_of(view, units[:8]), x, y, strict=False):
        sheet.name_point(axes, across, up, name)


def row_sheet(names: list[Name], panels: int = 1, pitch: float = 0.2) -> Sheet:
    """A row for each name, closer together if there are many."""
    room = row_label_room()
    long = [name.text for name in names if width(name.text, SMALL) > room]
    wraps = long and len(names) <= 30 and all(wrapped(text, room, SMALL, 2) for text in long)
    lines = 2 if wraps else 1
    pitch = min(max(pitch, 0.15 * lines), _TALLEST / len(names))
    sheet = Sheet(panels, panels, max(0.9, pitch * len(names)))
    sheet.name_rows(names, lines=lines)
    for axes in sheet.axes if len(names) > 45 else ():
        axes.tick_params(labeltop=True)
    return sheet


def segments(axes: Axes, x0: Any, y0: Any, x1: Any, y1: Any, **style: Any) -> None:
    """Many lines as one path, which is far quicker to draw and smaller to store."""
    x0, y0, x1, y1 = np.broadcast_arrays(x0, y0, x1, y1)
    gaps = np.full(x0.shape, np.nan)
    x, y = np.column_stack([x0, x1, gaps]).ravel(), np.column_stack([y0, y1, gaps]).ravel()
    axes.plot(x, y, solid_capstyle="butt", **style)


def intervals(
    axes: Axes, found: Interval, rows: Any, marks: dict[str, Any], label: str = "", lw: float = 1.4
) -> None:
    """Horizontal intervals with a mark at each estimate, within limits that are already set."""
    if not np.isfinite(found.middle).any():
        return
    low, high = axes.get_xlim()
    ends = np.clip([found.low, found.high], low, high)
    segments(axes, ends[0], rows, ends[1], rows, color=marks["color"], lw=lw)
    axes.plot(found.middle, rows, label=label, **marks)
    for beyond, edge, arrow in ((found.middle < low, low, "<"), (found.middle > high, high, ">")):
        if beyond.any():
            style = restyled(marks, marker=arrow, clip_on=False)
            axes.plot(np.full(beyond.sum(), edge), rows[beyond], **style)


def frame(core: list[Any], extra: list[Any], reach: float = 0.6) -> tuple[float, float]:
    """Limits that hold all of `core`, and of `extra` what lies within `reach` times its range."""
    inner, outer = (np.hstack([np.nan, *parts]) for parts in (core, core + extra))
    inner, outer = inner[np.isfinite(inner)], outer[np.isfinite(outer)]
    span = float(np.ptp(inner)) or abs(float(inner[0])) or 1.0
    low = max(outer.min(), inner.min() - reach * span)
    high = min(outer.max(), inner.max() + reach * span)
    margin = 0.04 * (high - low or span)
    return float(low - margin), float(high + margin)


def value_axis(
    axes: Axes, which: str, scale: Scale, label: str, limits: tuple[float, float]
) -> None:
    """`limits` are on the tables' scale."""
    if scale.is_ratio:
        axes.set(**{f"{which}scale": "log"})
    axes.set(**{f"{which}label": label, f"{which}lim": scale.shown(np.array(limits))})


def overall_line(view: FitView, axes: Axes, quantity: Quantity, band: bool = True) -> None:
    """Upright lines at the population's centre and at no effect."""
    overall = quantity.scale.of(view.overall(quantity))
    axes.axvline(overall.middle, label="Overall", **OVERALL)
    if band:
        axes.axvspan(overall.low, overall.high, color=PALE, alpha=0.7, lw=0, zorder=0)
    low, high = axes.get_xlim()
    if quantity.null is not None and low < (null := quantity.scale.shown(quantity.null)) < high:
        axes.axvline(null, label="No effect", **GUIDE)
