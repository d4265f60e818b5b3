"""Figures with a row for each group: estimates, ranks, and groups within their parents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.figures import marks
from partialpool.figures.nouns import Noun
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import Interval
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import BLUE, GREEN, GREY, INK, MARKED, POOLED, RAW, crowded
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital

_EXTREMES, _LONGEST_NOUN = 30, 12
_MOST_WITH_NUMBERS, _LONGEST_NUMBERS = 40, 32


def _rows(
    view: FitView, level: Level, most: int, cut_to: int, by: Quantity | None = None
) -> tuple[list[Name], Ints, Floats, str]:
    """The rows' names, the units from the highest down, their rows, and a word on any left out."""
    count, middle = len(level.units), view.pooled(by or view.headline).middle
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
    found = [view.overall(quantity)]
    if new := view.new_group(quantity):
        found.append(new._replace(low=max(new.low, quantity.floor)))
    return Interval(*np.array(found).T)


def _numbers(view: FitView, quantity: Quantity, units: Ints) -> list[Name]:
    """For the rows of a forest plot, each rounded as the tables and sentences round it."""
    scale, pooled, decimals = quantity.scale, view.pooled(quantity), view.decimals(quantity)
    texts = [scale.estimate(pooled.at(unit), "", decimals[unit]) for unit in units]
    texts.append(scale.estimate(view.overall(quantity)))
    if new := view.new_group(quantity):
        texts.append(f"{scale.text(new.middle, scale.decimals(new))} ({quantity.span(new)})")
    return [Name(text) for text in texts]


def _forest(view: FitView, quantities: tuple[Quantity, ...], name: str, section: str) -> Chart:
    """In order of the last of these quantities."""
    level, threshold, last = view.groups, view.threshold, quantities[-1]
    names, units, rows, note = _rows(view, level, marks.most_rows(view.labels), _EXTREMES, last)
    one = level.noun.one if len(level.noun.one) <= _LONGEST_NOUN else "group"
    closing = [Name("Overall"), Name(f"A new {one}", "A new group")]
    closing = closing if view.new_group(last) else closing[:1]
    closing_rows = len(names) + 1 + np.arange(len(closing))
    sheet = marks.row_sheet([*names, Name(""), *closing], len(quantities))
    for axes, quantity in zip(sheet.axes, quantities, strict=True):
        scale, population = quantity.scale, _population(view, quantity)
        pooled, raw = view.pooled(quantity).at(units), view.raw(quantity).at(units)
        marked = [threshold] if quantity is view.headline and threshold is not None else []
        limits = marks.frame([*pooled, population.middle], [*raw, *population, marked])
        marks.value_axis(axes, "x", scale, quantity.label_among(len(sheet.axes)), limits)
        marks.intervals(axes, scale.of(raw), rows - 0.2, RAW, marks.RAW_LABEL, lw=0.7)
        out = view.standing_out(quantity)[units] != 0
        for chosen, style, label in (
            (~out, POOLED, marks.POOLED_LABEL),
            (out, MARKED, marks.STANDS_OUT),
        ):
            marks.intervals(axes, scale.of(pooled.at(chosen)), rows[chosen] + 0.14, style, label)
        square = POOLED | {"marker": "s", "color": INK, "ms": 4.5}
        marks.intervals(axes, scale.of(population), closing_rows, square)
        marks.overall_line(view, axes, quantity)
        for value in marked:
            axes.axvline(scale.shown(value), color=GREEN, ls="-.", lw=1, label="Threshold")
        if len(quantities) == 1 and len(units) <= _MOST_WITH_NUMBERS and not sheet.is_narrow:
            numbers = _numbers(view, quantity, units)
            if max(len(name.text) for name in numbers) <= _LONGEST_NUMBERS:
                sheet.name_rows(numbers, np.r_[rows, closing_rows], "right")
    caption = (
        "Lines are 95% intervals, and the grey band is that of the overall value. A pooled "
        f"estimate borrows from the other {level.noun.many}, the more so the less data it has."
    )
    what = "Estimates" if last is view.headline else capital(last.name)
    return Chart(name, section, f"{what} by {level.noun.one}", caption + note, sheet)


def forest(view: FitView) -> Iterator[Chart]:
    """Two quantities share a figure. More would leave no room, and each gets its own. So does the
    effect that `focus` names, which is shown with the other effects."""
    apart = [q for q in view.quantities[:-1] if len(view.quantities) > 2 or view.is_focus(q)]
    together = tuple(quantity for quantity in view.quantities if quantity not in apart)
    yield _forest(view, together, f"forest{view.suffix}", f"groups{view.suffix}")
    for place, quantity in enumerate(apart, 1):
        section = "effects" if view.is_focus(quantity) else f"groups{view.suffix}"
        yield _forest(view, (quantity,), f"forest{view.suffix}_slope{place}", section)


def _members(view: FitView) -> tuple[Level, Noun, Floats, Ints] | None:
    """An outer level, what its members are called, their estimates, and each one's outer unit."""
    if view.parents and view.data.parent is not None:
        inner = view.pooled(view.headline).middle[view.groups.units]
        return view.parents, view.groups.noun, inner, view.data.parent
    for panel in view.panels:
        same = [q for q in panel.quantities if q.term.name == view.headline.term.name]
        if panel.formula and panel.outer[:1] == [view.model.lead] and same:
            holder = panel.formula.publisher.mix.holders[view.model.lead]
            return view.groups, panel.groups.noun, panel.pooled(same[0]).middle, holder
    return None


def nesting(view: FitView) -> Iterator[Chart]:
    if (found := _members(view)) is None:
        return
    level, inner, members, holder = found
    names, units, rows, note = _rows(view, level, marks.most_rows(view.labels), _EXTREMES)
    sheet = marks.row_sheet(names, pitch=0.26)
    axes, quantity, pooled = sheet.axes[0], view.headline, view.pooled(view.headline)
    row_of = np.full(len(level.units), np.nan)
    row_of[units] = rows
    shown, outer = np.isfinite(row_of[holder]), level.noun
    members = members[shown]
    limits = marks.frame([*pooled.at(units), members], [])
    marks.value_axis(axes, "x", quantity.scale, quantity.axis_label, limits)
    dots = crowded(POOLED | {"color": GREY, "ms": 3.5}, len(members))
    heights = row_of[holder][shown] - 0.22
    axes.plot(quantity.scale.shown(members), heights, label=capital(inner.many), **dots)
    of_parents = quantity.scale.of(pooled.at(units))
    marks.intervals(axes, of_parents, rows + 0.14, POOLED | {"marker": "s"}, capital(outer.many))
    marks.overall_line(view, axes, quantity)
    caption = (
        f"Each {outer.one} with its 95% interval and, just above it, the pooled values of its "
        f"{inner.many}, which borrow most from each other.{note}"
    )
    title = capital(f"{inner.many} within {outer.many}")
    yield Chart(f"nesting{view.suffix}", f"groups{view.suffix}", title, caption, sheet)


def ranks(view: FitView) -> Iterator[Chart]:
    count = len(view.groups.units)
    if count < 3:
        return
    names, units, rows, note = _rows(view, view.groups, 24, 16)
    if view.analysis.better == "lower":
        names, units = names[::-1], units[::-1]
    sheet, found = marks.row_sheet(names), view.ranks(units)
    first, last = ("best", "worst") if view.analysis.better else ("lowest", "highest")
    axes, label = sheet.axes[0], f"Rank by {view.headline.short} (1 = {first}, {count:,} = {last})"
    axes.set(xlim=marks.frame([1, count], []), xlabel=label)
    sheet.whole.append(axes.xaxis)
    marks.intervals(axes, found, rows, POOLED)
    caption = f"Median ranks with 95% intervals. Where these overlap, the order is in doubt.{note}"
    yield Chart("ranks", "decisions", "How certain is the ranking?", caption, sheet)


def distribution(view: FitView) -> Iterator[Chart]:
    units, noun = view.groups.units, view.groups.noun
    if len(units) <= marks.most_rows(view.labels):
        return
    sheet = Sheet(len(view.pictured), height=1.9)
    for axes, quantity in zip(sheet.axes, view.pictured, strict=True):
        pooled, raw = view.pooled(quantity).middle[units], view.raw(quantity).middle[units]
        raw = raw[np.isfinite(raw)]
        bulk = [np.quantile(raw, [0.005, 0.995])] if len(raw) else []
        limits = marks.frame([pooled, *bulk], [])
        edges = np.linspace(*limits, int(np.clip(2 * len(units) ** 0.5, 20, 70)))
        shown = quantity.scale.shown(edges)
        filled: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.8, "lw": 0}
        axes.stairs(np.histogram(pooled, edges)[0], shown, label=marks.POOLED_LABEL, **filled)
        if len(raw):
            counts = np.histogram(raw, edges)[0]
            axes.stairs(counts, shown, color=INK, lw=0.7, label=marks.RAW_LABEL)
        marks.value_axis(axes, "x", quantity.scale, quantity.axis_label, limits)
        axes.set_ylabel(capital(noun.many))
        sheet.whole.append(axes.yaxis)
        marks.overall_line(view, axes, quantity, band=False)
    caption = (
        "Raw estimates are more spread out than the true values, since they include chance. "
        "Pooled estimates are somewhat less spread out than the true values."
    )
    title = f"All {noun.counted(len(units))}"
    yield Chart(f"distribution{view.suffix}", f"groups{view.suffix}", title, caption, sheet)
