"""Each group's own rate, before and after adjustment for its case mix."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Floats
from partialpool.figures import marks
from partialpool.figures.quantities import is_adjusted
from partialpool.figures.sheet import Chart
from partialpool.figures.style import GREY, ORANGE, POOLED, RAW, restyled
from partialpool.figures.view import FitView

_MOST_MOVED = 30
_SLIGHT = 0.015  # of the range of all the rates: a smaller move is hidden by its own marks


def direction_moved(before: Floats, after: Floats) -> Floats:
    """1 for up, −1 for down, and 0 for a move too small to see."""
    return np.sign(after - before) * (np.abs(after - before) > _SLIGHT * np.ptp([before, after]))


def adjustment(view: FitView) -> Iterator[Chart]:
    table = view.fit.pooling.adjustment if view.fit.pooling else None
    if table is None or not is_adjusted(view.engine):
        return
    quantity, noun = view.headline, view.groups.noun
    crude, adjusted = table["crude_rate"].to_numpy(), view.raw(quantity).middle
    units, note = view.groups.units[np.isfinite(crude + adjusted)[view.groups.units]], ""
    if not len(units):
        return
    if len(units) > marks.most_rows(view.labels):
        note = f" Shown are the {_MOST_MOVED} of {len(units):,} that moved most."
        units = units[np.argsort(-np.abs(adjusted - crude)[units])[:_MOST_MOVED]]
    units = units[np.argsort(-crude[units], kind="stable")]
    before, after = quantity.scale.shown(crude[units]), quantity.scale.shown(adjusted[units])
    sheet, rows = marks.row_sheet(marks.names_of(view, units), pitch=0.16), np.arange(len(units))
    axes = sheet.axes[0]
    marks.segments(axes, before, rows, after, rows, color=GREY, lw=1)
    axes.plot(before, rows, label="Crude", **RAW)
    direction = direction_moved(before, after)
    for moved, label, style in (
        (direction < 0, "Adjusted down", {"marker": "<"}),
        (direction == 0, "Hardly moved", {"marker": "s", "color": GREY}),
        (direction > 0, "Adjusted up", {"marker": ">", "color": ORANGE}),
    ):
        if moved.any():
            axes.plot(after[moved], rows[moved], label=label, **restyled(POOLED, ms=5, **style))
    axes.set_xlabel(quantity.axis_label.replace("Adjusted rate", "Rate", 1))
    caption = (
        f"Each {noun.one}'s own rate, with no pooling, on its own cases and on everyone's. One "
        f"that moves down has cases more prone to the outcome than average.{note}"
    )
    yield Chart("adjustment", "groups", f"How adjustment moved each {noun.one}", caption, sheet)
