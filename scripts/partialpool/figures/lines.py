"""Figures for a slope that varies by group."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from partialpool.arrays import Floats, Ints, evenly_spaced
from partialpool.figures import marks
from partialpool.figures.scales import summary_of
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
from partialpool.model.standardising import LinearStandard

_MOST_POINTS = 60  # in a cell
_NARROWEST = 0.7  # inches of a cell
_ACROSS, _UP = 0.92, 0.76  # the share of a cell that its frame takes
_LINES = (
    ("complete", "Complete pooling", OVERALL | {"lw": 0.8}),
    ("none", "No pooling", {"color": ORANGE, "lw": 0.9}),
    ("hierarchical", marks.POOLED_LABEL, {"color": BLUE, "lw": 1.6}),
)


def _rows_of(view: FitView, units: Ints) -> tuple[Ints, Ints]:
    """Some rows of each of these groups, and the position of each row's group among them."""
    members = [np.flatnonzero(view.data.group == unit) for unit in units]
    kept = [rows[evenly_spaced(len(rows), _MOST_POINTS)] for rows in members]
    return np.concatenate(kept), np.repeat(np.arange(len(units)), list(map(len, kept)))


def _within_frame(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Where lines from height `start` at 0 to `end` at 1 enter and leave the unit square."""
    with np.errstate(all="ignore"):
        crossings = np.sort([-start / (end - start), (1 - start) / (end - start)], axis=0)
    enters, leaves = crossings.clip(0, 1)
    return np.where(enters < leaves, enters, np.nan), leaves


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
    varying, noun, everyone = view.data.varying, view.groups.noun, view.groups.units
    if varying is None:
        return
    count = len(everyone) if len(everyone) <= marks.MOST_ROWS else 24
    slopes = view.pooled(view.headline).middle
    units = everyone[slopes.argsort(kind="stable")][evenly_spaced(len(everyone), count)]
    columns = count if count <= 4 else math.ceil(math.sqrt(1.4 * count))
    columns = min(columns, int((sheet_width() - 1) / _NARROWEST))
    down, side = math.ceil(count / columns), (sheet_width() - 1) / columns
    left, bottom = np.arange(count) % columns, down - 1 - np.arange(count) // columns

    rows, cell = _rows_of(view, units)
    shown = view.data.take(rows)
    effects = [view.parameter(f"coef[{c.name}]").middle for c in shown.covariates]
    standard = view.engine.standard
    assert isinstance(standard, LinearStandard)
    beyond = shown.covariate_matrix() - standard.held_at(standard.traits)[shown.group]
    x, y = varying.values[rows], shown.outcome - beyond @ np.array(effects)
    (x0, x1), (y0, y1) = marks.frame([x], []), marks.frame([y], [])

    sheet = Sheet(height=down * min(side, 1.8))
    axes = sheet.axes[0]
    axes.bar(left, _UP, _ACROSS, bottom, align="edge", color="#f1f3f6")
    for method, label, style in _LINES:
        level, slope = (
            (
                view.pooled(q)
                if method == "hierarchical"
                else summary_of(view.method_rows(q, method))
            ).middle[units]
            for q in view.quantities
        )
        start, end = ((level + slope * (at - varying.centre) - y0) / (y1 - y0) for at in (x0, x1))
        ends = [
            coordinate
            for at in _within_frame(start, end)
            for coordinate in (left + _ACROSS * at, bottom + _UP * (start + at * (end - start)))
        ]
        marks.segments(axes, *ends, label=label, **style)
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
    axes.set(xlabel=view.titled(varying.column), ylabel=view.titled(outcome))
    axes.spines[:].set_visible(False)
    caption = f"In order of pooled slope. All {noun.many} are on the same scales."
    if count < len(everyone):
        caption += f" Shown are {count} of {len(everyone):,}, from the lowest slope to the highest."
    if len(rows) < np.isin(view.data.group, units).sum():
        caption += f" At most {_MOST_POINTS} rows of each are drawn."
    if beyond.any():
        caption += (
            f" The effects of covariates within each {noun.one} are taken out of "
            f"{view.called(outcome)}."
        )
    yield Chart("lines", "groups", f"Data and fitted lines by {noun.one}", caption, sheet)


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
