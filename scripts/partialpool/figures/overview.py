"""The one figure of a `by` analysis: each fit's overall value or, with a baseline, its lifts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from partialpool.figures import marks
from partialpool.figures.baseline import AgainstBaseline, Contrast, contrast_sheet
from partialpool.figures.nouns import Noun
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import Interval
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import BLUE, POOLED, SKY, crowded
from partialpool.figures.view import views_of
from partialpool.figures.words import called, capital, listed
from partialpool.record import AnalysisRecord


@dataclass
class _Gathered:
    """What is kept of the verified fits, which may be too many to hold."""

    quantity: Quantity
    noun: Noun
    names: list[Name] = field(default_factory=list)
    overall: list[Interval] = field(default_factory=list)
    ranges: list[tuple[float, float]] = field(default_factory=list)
    # For each value and group: its name, its side of the baseline, its lift and its difference.
    compared: list[tuple[Name, int, Contrast | None, Contrast]] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)


def _gather(record: AnalysisRecord) -> _Gathered | None:
    found = None
    for position, (fit, view) in enumerate(views_of(record)):
        if view is None:
            continue
        found = found or _Gathered(view.headline, view.groups.noun)
        pooled = view.pooled(view.headline).middle[view.groups.units]
        found.names.append(Name(str(fit.outcome.value), f"#{position + 1}"))
        found.overall.append(view.overall(view.headline))
        found.ranges.append((pooled.min(), pooled.max()))
        if view.baseline is not None and len(found.compared) <= marks.MOST_ROWS:
            own = AgainstBaseline(view)
            found.words = own.words
            for unit in own.units[: marks.MOST_ROWS + 1]:
                name = Name(f"{fit.outcome.value}: {view.labels[unit]}", f"#{position + 1}")
                lift = own.lift and own.lift.at(unit)
                found.compared.append((name, own.sides[unit], lift, own.difference.at(unit)))
    return found


def overview_of(record: AnalysisRecord) -> Callable[[], Iterator[Chart]]:
    """What makes the figure. However often it is called, the fits are read once."""
    gathered = cache(lambda: _gather(record))
    by = listed([called(record.analysis, column) for column in record.analysis.by])

    def make() -> Iterator[Chart]:
        if found := gathered():
            yield _scorecard(found, by) if found.compared else _levels(found, by)

    return make


def _scorecard(found: _Gathered, by: str) -> Chart:
    most = marks.most_rows([row[0].text for row in found.compared])
    names, sides, lifts, differences = zip(*found.compared[:most], strict=True)
    shown = lifts if all(lifts) else differences
    rows = Contrast(shown[0].name, shown[0].scale, Interval(*np.array([c.found for c in shown]).T))
    sheet = contrast_sheet(list(names), rows, np.array(sides), found.words)
    caption = "Lines are 95% intervals. Only verified values are shown."
    caption += f" These are the first {most} rows of the table." * (len(found.compared) > most)
    title = f"{capital(rows.name)} against the baseline, by {by}"
    return Chart("overview", "groups", title, caption, sheet)


def _levels(found: _Gathered, by: str) -> Chart:
    names, quantity, noun = found.names, found.quantity, found.noun
    overall, (least, most) = Interval(*np.array(found.overall).T), np.array(found.ranges).T
    scale, rows = quantity.scale, np.arange(len(names))
    caption = "Only verified values are shown. Each was fitted on its own."
    if len(names) <= marks.most_rows([name.text for name in names]):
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
    return Chart("overview", "groups", f"Overall {quantity.short} by {by}", caption, sheet)
