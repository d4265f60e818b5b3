"""Figures with a row for each group: estimates, ranks, and groups within their parents."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.figures import marks
from partialpool.figures.scales import Interval
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import BLUE, GREEN, GREY, INK, MARKED, POOLED, RAW, crowded
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital

_EXTREMES = 30
_MOST_WITH_NUMBERS = 40


def _rows(
    view: FitView, level: Level, most: int, cut_to: int, panels: int = 1
) -> tuple[Sheet, Ints, Floats, str]:
    """A sheet, its units from the highest down, their rows, and a sentence on any left out."""
    count, middle = len(level.units), view.pooled(view.headline).middle
    units = extremes(level.units, middle, most if count <= most else cut_to)
    names, rows, note = marks.names_of(view, units), np.arange(len(units), dtype=np.float64), ""
    if len(units) < count:
        half = len(units) // 2
        names.insert(half, Name(f"… {count - len(units):,} more …"))
        rows[half:] += 1
        note = f" Shown are the {half} highest and {half} lowest of {level.noun.counted(count)}."
    return marks.row_sheet(names, panels), units, rows, note


def forest(view: FitView) -> Iterator[Chart]:
    level, panels = view.groups, len(view.quantities)
    sheet, units, rows, note = _rows(view, level, marks.MOST_ROWS, _EXTREMES, panels)
    for axes, quantity in zip(sheet.axes, view.quantities, strict=True):
        scale = quantity.scale
        pooled, raw = view.pooled(quantity).at(units), view.raw(quantity).at(units)
        limits = marks.frame([*pooled, view.overall(quantity).middle], [*raw])
        marks.value_axis(axes, "x", scale, quantity.axis_label, limits)
        marks.intervals(axes, scale.of(raw), rows - 0.2, RAW, marks.RAW_LABEL, lw=0.7)
        out = view.standing_out(quantity)[units] != 0
        for chosen, style, label in (
            (~out, POOLED, marks.POOLED_LABEL),
            (out, MARKED, "Pooled, and stands out"),
        ):
            marks.intervals(axes, scale.of(pooled.at(chosen)), rows[chosen] + 0.14, style, label)
        marks.overall_line(view, axes, quantity)
        if quantity is view.headline and view.analysis.threshold is not None:
            axes.axvline(
                scale.shown(view.analysis.threshold), c=GREEN, ls="-.", lw=1, label="Threshold"
            )
        if panels == 1 and len(units) <= _MOST_WITH_NUMBERS:
            numbers = [Name(scale.estimate(pooled.at(row))) for row in range(len(units))]
            sheet.name_rows(numbers, rows, "right")
    caption = (
        f"Lines are 95% intervals, and the grey band is that of the overall value. A pooled estimate "
        f"borrows from the other {level.noun.many}, the more so the less data it has.{note}"
    )
    yield Chart("forest", "groups", f"Estimates by {level.noun.one}", caption, sheet)


def nesting(view: FitView) -> Iterator[Chart]:
    if view.parents is None or view.data.parent is None:
        return
    sheet, units, rows, note = _rows(view, view.parents, marks.MOST_ROWS, _EXTREMES)
    axes, quantity, pooled = sheet.axes[0], view.headline, view.pooled(view.headline)
    row_of = np.full(len(view.parents.units), np.nan)
    row_of[units] = rows
    shown = np.isfinite(row_of[view.data.parent])
    members = pooled.middle[view.groups.units[shown]]
    limits = marks.frame([*pooled.at(units), members], [])
    marks.value_axis(axes, "x", quantity.scale, quantity.axis_label, limits)
    inner, outer = view.groups.noun, view.parents.noun
    dots = crowded(POOLED | {"color": GREY, "ms": 3.5}, len(members))
    heights = row_of[view.data.parent][shown] - 0.22
    axes.plot(quantity.scale.shown(members), heights, label=capital(inner.many), **dots)
    of_parents = quantity.scale.of(pooled.at(units))
    marks.intervals(axes, of_parents, rows + 0.14, POOLED | {"marker": "s"}, capital(outer.many))
    marks.overall_line(view, axes, quantity)
    caption = (
        f"Each {outer.one} with its 95% interval and, just above it, the pooled estimates of its "
        f"{inner.many}, which borrow most from each other.{note}"
    )
    yield Chart("nesting", "groups", capital(f"{inner.many} within {outer.many}"), caption, sheet)


def ranks(view: FitView) -> Iterator[Chart]:
    count = len(view.groups.units)
    if count < 3:
        return
    sheet, units, rows, note = _rows(view, view.groups, 24, 16)
    axes, table = sheet.axes[0], view.rows(view.headline).iloc[units]
    found = Interval(*(table[f"rank_{q}"].to_numpy(float) for q in ("q50", "q2.5", "q97.5")))
    label = f"Rank by {view.headline.short} (1 = lowest, {count:,} = highest)"
    axes.set(xlim=marks.frame([1, count], []), xlabel=label)
    sheet.whole.append(axes.xaxis)
    marks.intervals(axes, found, rows, POOLED)
    caption = f"Median ranks with 95% intervals. Where these overlap, the order is in doubt.{note}"
    yield Chart("ranks", "decisions", "How certain is the ranking?", caption, sheet)


def distribution(view: FitView) -> Iterator[Chart]:
    units, noun = view.groups.units, view.groups.noun
    if len(units) <= marks.MOST_ROWS:
        return
    sheet = Sheet(len(view.quantities), height=1.9)
    for axes, quantity in zip(sheet.axes, view.quantities, strict=True):
        pooled, raw = view.pooled(quantity).middle[units], view.raw(quantity).middle[units]
        raw = raw[np.isfinite(raw)]
        bulk = [np.quantile(raw, [0.005, 0.995])] if len(raw) else []
        limits = marks.frame([pooled, *bulk], [])
        edges = np.linspace(*limits, int(np.clip(2 * len(units) ** 0.5, 20, 70)))
        shown = quantity.scale.shown(edges)
        filled = {"fill": True, "color": BLUE, "alpha": 0.8, "lw": 0}
        axes.stairs(np.histogram(pooled, edges)[0], shown, label=marks.POOLED_LABEL, **filled)
        axes.stairs(np.histogram(raw, edges)[0], shown, color=INK, lw=0.7, label=marks.RAW_LABEL)
        marks.value_axis(axes, "x", quantity.scale, quantity.axis_label, limits)
        axes.set_ylabel(capital(noun.many))
        sheet.whole.append(axes.yaxis)
        marks.overall_line(view, axes, quantity, band=False)
    caption = (
        "Raw estimates are more spread out than the true values, since they include chance. "
        "Pooled estimates are somewhat less spread out than the true values."
    )
    yield Chart("distribution", "groups", f"All {noun.counted(len(units))}", caption, sheet)
