"""What pooling did: how far it moved each group, what other methods give, and the truth."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import evenly_spaced
from partialpool.figures import marks
from partialpool.figures.scales import summary_of
from partialpool.figures.sheet import Chart, Sheet
from partialpool.figures.style import BLUE, GREEN, GUIDE, INK, POOLED, RAW, crowded
from partialpool.figures.view import FitView
from partialpool.figures.words import METHOD_NAMES

_METHOD_MARKS = (
    RAW,
    POOLED | {"color": INK, "marker": "s", "ms": 3.5},
    POOLED | {"color": GREEN, "marker": "^", "ms": 4.5},
    POOLED,
)
_MOST_LINES = 200


def shrinkage(view: FitView) -> Iterator[Chart]:
    noun, note = view.groups.noun, ""
    raws = {q: view.raw(q).middle for q in view.pictured}
    quantities = [q for q, raw in raws.items() if np.isfinite(raw[view.groups.units]).any()]
    if not quantities:
        return
    sheet = Sheet(len(quantities), height=1.7)
    for axes, quantity in zip(sheet.axes, quantities, strict=True):
        units = view.groups.units[np.isfinite(raws[quantity][view.groups.units])]
        if len(units) > _MOST_LINES:
            units = units[raws[quantity][units].argsort()][evenly_spaced(len(units), _MOST_LINES)]
            note = f" Shown are {_MOST_LINES} {noun.many}, evenly spaced by raw estimate."
        raw, pooled = raws[quantity][units], view.pooled(quantity).middle[units]
        core = [pooled, np.quantile(raw, [0.05, 0.95]), view.overall(quantity).middle]
        marks.value_axis(
            axes, "x", quantity.scale, quantity.axis_label, marks.frame(core, [raw], 2)
        )
        raw, pooled = quantity.scale.shown(raw), quantity.scale.shown(pooled)
        marks.segments(axes, raw, 1, pooled, 0, color=BLUE, lw=0.7, alpha=0.45)
        axes.plot(raw, np.ones(len(raw)), **RAW)
        axes.plot(pooled, np.zeros(len(raw)), **POOLED)
        axes.set_yticks([0, 1], [marks.POOLED_LABEL, marks.RAW_LABEL])
        axes.set_ylim(-0.12, 1.12)
        marks.overall_line(view, axes, quantity, band=False)
    caption = (
        f"Each line takes one {noun.one} from its raw estimate to its pooled one. Extreme results "
        f"from little data are partly luck, so they move furthest.{note}"
    )
    yield Chart("shrinkage", "groups", "What pooling changed", caption, sheet)


def methods(view: FitView) -> Iterator[Chart]:
    if view.fit.pooling is None:
        return
    units, middle = view.groups.units, view.pooled(view.headline).middle
    units = units[np.argsort(-middle[units], kind="stable")][evenly_spaced(len(units), 8)]
    sheet = marks.row_sheet(marks.names_of(view, units), len(view.pictured), pitch=0.42)
    for axes, quantity in zip(sheet.axes, view.pictured, strict=True):
        found = [summary_of(view.method_rows(quantity, m)).at(units) for m in METHOD_NAMES]
        limits = marks.frame([*found[-1]], [part for interval in found for part in interval])
        marks.value_axis(axes, "x", quantity.scale, quantity.label_among(len(sheet.axes)), limits)
        for place, label in enumerate(METHOD_NAMES.values()):
            rows = np.arange(len(units)) + 0.17 * (place - 1.5)
            shown = quantity.scale.of(found[place])
            marks.intervals(axes, shown, rows, _METHOD_MARKS[place], label, lw=1)
    caption = (
        f"Estimates and 95% intervals for {view.groups.noun.counted(len(units))}, from the highest "
        "to the lowest. Empirical Bayes estimates the population once, and then treats it as "
        "known. pooling.csv has them all."
    )
    yield Chart("pooling_methods", "pooling", "Four ways to estimate", caption, sheet)


def truth(view: FitView) -> Iterator[Chart]:
    if view.data.truth is None:
        return
    units, sheet = view.groups.units, Sheet(len(view.pictured), 2, 2.8)
    for axes, quantity in zip(sheet.axes, view.pictured, strict=True):
        scale, true = quantity.scale, view.data.truth.groups[quantity.term.name][units]
        raw, pooled = view.raw(quantity).middle[units], view.pooled(quantity).middle[units]
        for values, style, label in (
            (raw, RAW, marks.RAW_LABEL),
            (pooled, POOLED, marks.POOLED_LABEL),
        ):
            axes.plot(
                scale.shown(true), scale.shown(values), label=label, **crowded(style, len(units))
            )
        limits, unit = marks.frame([true, pooled], [raw], 0.3), quantity.unit
        axes.plot(*[scale.shown(np.array(limits))] * 2, label="Exactly right", **GUIDE)
        marks.value_axis(axes, "x", scale, f"True {quantity.short}{unit}", limits)
        marks.value_axis(axes, "y", scale, f"Estimated {quantity.short}{unit}", limits)
    caption = "These data were simulated, so each estimate can be set against the value behind it."
    yield Chart("truth", "pooling", "Estimates against the truth", caption, sheet)
