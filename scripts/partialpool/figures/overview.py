"""The overall value of each fit of a `by` analysis."""

from collections.abc import Iterator

import numpy as np

from partialpool.figures import marks
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import Interval
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import BLUE, POOLED, SKY, crowded
from partialpool.figures.view import FitView
from partialpool.figures.words import quoted
from partialpool.record import AnalysisRecord


def overview(record: AnalysisRecord) -> Iterator[Chart]:
    names, found, ranges = [], [], []
    quantity: Quantity | None = None
    for position, fit in enumerate(record.fits()):
        if fit.answer is not None:
            view = FitView(record.analysis, fit)
            quantity, pooled = view.headline, view.pooled(view.headline).middle[view.groups.units]
            names.append(Name(str(fit.outcome.value), f"#{position + 1}"))
            found.append(view.overall(quantity))
            ranges.append((pooled.min(), pooled.max()))
            noun = view.groups.noun
    if quantity is None:
        return
    overall, (least, most) = Interval(*np.array(found).T), np.array(ranges).T
    scale, by, rows = quantity.scale, quoted(" / ".join(record.analysis.by)), np.arange(len(names))
    caption = "Only verified values are shown. Each was fitted on its own."
    if len(names) <= marks.MOST_ROWS:
        sheet, style, thickness = marks.row_sheet(names), POOLED, 1.0
    else:
        sheet, order = Sheet(height=4.0), overall.middle.argsort()
        overall, least, most, rows = overall.at(order), least[order], most[order], rows + 1
        style, thickness = crowded(POOLED | {"ms": 2.5}, len(names)), min(0.5, 60 / len(names))
        sheet.axes[0].set_ylabel(f"Values of {by}, from the lowest")
        caption += " The table names them."
    axes = sheet.axes[0]
    limits = marks.frame([overall.middle, least, most], [*overall])
    marks.value_axis(axes, "x", scale, quantity.axis_label, limits)
    label = f"Lowest to highest {noun.one}"
    marks.segments(
        axes,
        scale.shown(least),
        rows,
        scale.shown(most),
        rows,
        color=SKY,
        alpha=0.5,
        lw=6 * thickness,
        label=label,
    )
    marks.intervals(
        axes,
        scale.of(overall),
        rows,
        style | {"color": BLUE},
        "Overall, with its 95% interval",
        1.2 * thickness,
    )
    yield Chart("overview", "groups", f"Overall {quantity.short} by {by}", caption, sheet)
