"""Figures for repeated measures, and for a slope that varies by group."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from partialpool.arrays import Floats, evenly_spaced
from partialpool.figures import marks
from partialpool.figures.curves import MOST_POINTS, along_column, curves_of
from partialpool.figures.sheet import WIDTH, Chart, Sheet, sheet_width, shortened
from partialpool.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    OVERALL,
    POOLED,
    RAW,
    SMALL,
    crowded,
    restyled,
)
from partialpool.figures.ticks import linear_ticks
from partialpool.figures.view import FitView

_NARROWEST = 0.7  # inches of a cell
_ACROSS, _UP = 0.92, 0.76  # the share of a cell that its frame takes
_LINES: dict[str, dict[str, Any]] = {
    "complete": OVERALL | {"label": "Complete pooling", "lw": 0.8},
    "typical": OVERALL | {"label": "Typical", "lw": 0.8},
    "none": {"label": "No pooling", "color": ORANGE, "lw": 0.9},
    "hierarchical": {"label": marks.POOLED_LABEL, "color": BLUE, "lw": 1.6},
}


def _within_frame(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Where lines from height `start` at 0 to `end` at 1 enter and leave the unit square."""
    with np.errstate(all="ignore"):
        crossings = np.sort([-start / (end - start), (1 - start) / (end - start)], axis=0)
    enters, leaves = crossings.clip(0, 1)
    return np.where(enters < leaves, enters, np.nan), np.where(enters < leaves, leaves, np.nan)


def _repeated_ticks(
    axes: Axes, which: str, limits: tuple[float, float], starts: Floats, share: float
) -> None:
    low, high = limits
    ticks = linear_ticks(low + 0.1 * (high - low), high - 0.1 * (high - low), 3)
    values = list(ticks)
    crowd = (
        which == "x" and max(map(len, ticks.values())) * len(starts) > 26 * sheet_width() / WIDTH
    )
    values = [values[len(values) // 2]] if crowd else sorted({values[0], values[-1]})
    if crowd and len(starts) > 1:  # one label a cell, so alternate cells give the scale
        pairs = [(start, sorted(ticks)[-(cell % 2)]) for cell, start in enumerate(starts)]
    else:
        pairs = [(start, value) for start in starts for value in values]
    places = [start + share * (value - low) / (high - low) for start, value in pairs]
    getattr(axes, f"set_{which}ticks")(places, [ticks[value] for _, value in pairs])


def fitted_lines(view: FitView) -> Iterator[Chart]:
    """Every cell is drawn in one pair of axes: one pair each would take seconds."""
    column, noun, everyone = along_column(view), view.groups.noun, view.groups.units
    if column is None:
        return
    count = len(everyone) if len(everyone) <= marks.MOST_ROWS else 24
    sloped = (q for q in view.quantities if q.step and column in q.step.columns)
    order = next(sloped, view.headline)
    values = view.pooled(order).middle
    units = everyone[values.argsort(kind="stable")][evenly_spaced(len(everyone), count)]
    columns = count if count <= 4 else math.ceil(math.sqrt(1.4 * count))
    columns = min(columns, int((sheet_width() - 1) / _NARROWEST))
    down, side = math.ceil(count / columns), (sheet_width() - 1) / columns
    left, bottom = np.arange(count) % columns, down - 1 - np.arange(count) // columns

    curves = curves_of(view, units, column)
    x, y, cell = curves.x, curves.scale.shown(curves.y), curves.cell
    (x0, x1), (y0, y1) = marks.frame([x], []), marks.frame([y], [])

    sheet = Sheet(height=down * min(side, 1.8))
    axes = sheet.axes[0]
    axes.bar(left, _UP, _ACROSS, bottom, align="edge", color="#f1f3f6")
    along = (curves.along - x0) / (x1 - x0)
    for method, heights in curves.heights.items():
        scaled = (curves.scale.shown(heights) - y0) / (y1 - y0)
        start, end = scaled[:, :-1], scaled[:, 1:]
        # Each piece of a line is cut where it leaves its cell, and a gap ends each cell's line.
        at = np.stack(_within_frame(start, end), axis=2)
        across = along[:, :-1, None] + at * np.diff(along)[..., None]
        up = start[..., None] + at * (end - start)[..., None]
        points = (
            np.column_stack([(corner + share * own.T).T.reshape(count, -1), np.full(count, np.nan)])
            for corner, share, own in ((left, _ACROSS, across), (bottom, _UP, up))
        )
        axes.plot(*map(np.ravel, points), solid_capstyle="butt", **_LINES[method])
    dots = restyled(POOLED, color=INK, ms=2.5, rasterized=len(x) > 1000)
    across, up = _ACROSS * (x - x0) / (x1 - x0), _UP * (y - y0) / (y1 - y0)
    axes.plot(left[cell] + across, bottom[cell] + up, label="Data", **dots)
    names = marks.names_of(view, units)
    texts = shortened(names, side * _ACROSS - 0.05)
    for name, text, x_at, y_at in zip(names, texts, left, bottom + _UP + 0.04, strict=True):
        axes.text(x_at + _ACROSS / 2, y_at, text, size=SMALL, ha="center", label=name.tag)
    _repeated_ticks(axes, "x", (x0, x1), np.arange(columns, dtype=np.float64), _ACROSS)
    _repeated_ticks(axes, "y", (y0, y1), np.arange(down, dtype=np.float64), _UP)
    outcome = view.analysis.names().outcome
    axes.set(xlim=(0, columns), ylim=(0, down))
    axes.set(xlabel=view.titled(column), ylabel=curves.scale.headed(view.titled(outcome)))
    axes.spines[:].set_visible(False)
    caption = f"In order of pooled {order.short}. All {noun.many} are on the same scales."
    if count < len(everyone):
        caption += f" Shown are {count} of {len(everyone):,}, from the lowest to the highest."
    if np.bincount(view.data.group, minlength=len(everyone))[units].max() > MOST_POINTS:
        caption += f" At most {MOST_POINTS} rows of each are drawn."
    stem, title = f"lines{view.suffix}", f"Data and fitted lines by {noun.one}"
    yield Chart(stem, f"groups{view.suffix}", title, caption + curves.note, sheet)


def plane(view: FitView) -> Iterator[Chart]:
    if view.data.varying is None:
        return
    sheet, count = Sheet(height=3.8), len(view.groups.units)
    axes = sheet.axes[0]
    raw = [view.raw(quantity).middle for quantity in view.quantities]
    pooled = [view.pooled(quantity).middle for quantity in view.quantities]
    if count <= 400:
        marks.segments(axes, *raw, *pooled, color=GREY, lw=0.5)
    axes.plot(*raw, label=marks.RAW_LABEL, **crowded(RAW, count))
    axes.plot(*pooled, label=marks.POOLED_LABEL, **crowded(POOLED, count))
    rho = next((view.parameter(n).middle for n in view.engine.population if n.startswith("rho")), 0)
    angle, radius = np.linspace(0, 2 * np.pi, 120), math.sqrt(-2 * math.log(0.05))
    circle = np.cos(angle), np.cos(angle - np.arccos(rho))
    centre = [view.overall(quantity).middle for quantity in view.quantities]
    ellipse = [
        middle + radius * view.spread(quantity).middle * turn
        for middle, quantity, turn in zip(centre, view.quantities, circle, strict=True)
    ]
    axes.plot(
        *ellipse, label="95% of the population" + " with average traits" * view.moderated, **OVERALL
    )
    axes.plot(*centre, "+", color=INK, ms=10, mew=1.5, label="Overall")
    for which, quantity, own, fit, edge in zip(
        "xy", view.quantities, raw, pooled, ellipse, strict=True
    ):
        limits = marks.frame([fit, edge], [own], 0.4)
        marks.value_axis(axes, which, quantity.scale, quantity.axis_label, limits)
    caption = (
        f"Pooling draws each {view.groups.noun.one} towards the population, most strongly in the "
        "direction that its own data leave most in doubt."
    )
    yield Chart("plane", "groups", "Intercepts and slopes", caption, sheet)
