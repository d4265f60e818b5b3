"""Figures with a row for each group: estimates, ranks, and groups within their parents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.figures import marks
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import Interval, median_of
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import BLUE, GREEN, GREY, INK, MARKED, POOLED, RAW, crowded
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital

_EXTREMES = 30
_MOST_WITH_NUMBERS, _LONGEST_NUMBERS = 40, 32


def _rows(
    view: FitView, level: Level, most: int, cut_to: int
) -> tuple[list[Name], Ints, Floats, str]:
    """The rows' names, the units from the highest down, their rows, and a word on any left out."""
    count, middle = len(level.units), view.pooled(view.headline).middle
    units = extremes(level.units, middle, most if count <= most else cut_to)
    names, rows, note = marks.names_of(view, units), np.arange(len(units), dtype=np.float64), ""
    if len(units) < count:
        half = len(units) // 2
        names.insert(half, Name(f"… {count - len(units):,} more …"))
        rows[half:] += 1
        note = f" Shown are the {half} highest and {half} lowest of {level.noun.counted(count)}."
    return names, units, rows, note


def _population(view: FitView, quantity: Quantity) -> Interval:
    """The overall value and, if it was predicted, a new group's."""
    found, findings = [view.overall(quantity)], view.fit.findings
    if findings:
        found.append(median_of(findings.new_group(quantity.term.name)))
    return Interval(*np.array(found).T)


def forest(view: FitView) -> Iterator[Chart]:
    level, threshold = view.groups, view.analysis.threshold_in_tables
    names, units, rows, note = _rows(view, level, marks.MOST_ROWS, _EXTREMES)
    closing = [Name("Overall"), Name(f"A new {level.noun.one}", "A new group")]
    closing = closing if view.fit.findings else closing[:1]
    closing_rows = len(names) + 1 + np.arange(len(closing))
    sheet = marks.row_sheet([*names, Name(""), *closing], len(view.quantities))
    for axes, quantity in zip(sheet.axes, view.quantities, strict=True):
        scale, population = quantity.scale, _population(view, quantity)
        pooled, raw = view.pooled(quantity).at(units), view.raw(quantity).at(units)
        marked = [threshold] if quantity is view.headline and threshold is not None else []
        limits = marks.frame([*pooled, population.middle], [*raw, *population, marked])
        marks.value_axis(axes, "x", scale, quantity.label_among(len(sheet.axes)), limits)
        marks.intervals(axes, scale.of(raw), rows - 0.2, RAW, marks.RAW_LABEL, lw=0.7)
        out = view.standing_out(quantity)[units] != 0
        for chosen, style, label in (
            (~out, POOLED, marks.POOLED_LABEL),
            (out, MARKED, "Pooled, and stands out"),
        ):
            marks.intervals(axes, scale.of(pooled.at(chosen)), rows[chosen] + 0.14, style, label)
        square = POOLED | {"marker": "s", "color": INK, "ms": 4.5}
        marks.intervals(axes, scale.of(population), closing_rows, square)
        marks.overall_line(view, axes, quantity)
        for value in marked:
            axes.axvline(scale.shown(value), color=GREEN, ls="-.", lw=1, label="Threshold")
        if len(view.quantities) == 1 and len(units) <= _MOST_WITH_NUMBERS:
            every = Interval(*np.hstack([pooled, population]))
            decimals = enumerate(scale.common_decimals(every))
            numbers = [Name(scale.estimate(every.at(row), "", places)) for row, places in decimals]
            if max(len(name.text) for name in numbers) <= _LONGEST_NUMBERS:
                sheet.name_rows(numbers, np.r_[rows, closing_rows], "right")
    caption = (
        "Lines are 95% intervals, and the grey band is that of the overall value. A pooled "
        f"estimate borrows from the other {level.noun.many}, the more so the less data it has."
    )
    yield Chart("forest", "groups", f"Estimates by {level.noun.one}", caption + note, sheet)


def nesting(view: FitView) -> Iterator[Chart]:
    if view.parents is None or view.data.parent is None:
        return
    names, units, rows, note = _rows(view, view.parents, marks.MOST_ROWS, _EXTREMES)
    sheet = marks.row_sheet(names, pitch=0.26)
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
    names, units, rows, note = _rows(view, view.groups, 24, 16)
    sheet = marks.row_sheet(names)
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
        filled: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.8, "lw": 0}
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
