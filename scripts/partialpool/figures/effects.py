"""The predictors' effects in the reader's words and units, and their figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from partialpool.effects.results import DIFFERENCE, JOINT_TEST, MEAN, RATIO, SLOPE
from partialpool.figures import marks, scales
from partialpool.figures.quantities import outcome_quantity
from partialpool.figures.scales import Interval, Scale, median_of
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import GUIDE, INK, POOLED, restyled
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, quoted

_MOST_ROWS, _LONGEST_NUMBERS = 36, 32


@dataclass(frozen=True)
class Effect:
    """A row of effects.csv. A ratio is held as its logarithm, as `scale` expects."""

    predictor: str
    parameter: str
    level: str
    versus: str
    held: tuple[str, str] | None  # an interacting predictor, and its value
    category: str
    scale: Scale
    found: Interval
    p_increase: float
    p_value: float

    def text(self, lead: str = "") -> str:
        return self.scale.estimate(self.found, lead)

    @property
    def middle(self) -> str:
        return self.scale.text(self.found.middle, self.scale.decimals(self.found))

    @property
    def is_clear(self) -> bool:
        return not self.found.low <= 0 <= self.found.high

    @property
    def change(self) -> str:
        if self.parameter == SLOPE:
            return "one unit more"
        return f"{quoted(self.level)} in place of {quoted(self.versus)}"


class Effects:
    def __init__(self, view: FitView) -> None:
        found = view.fit.effects
        self.outcome = outcome_quantity(view.analysis, view.engine, view.rate)
        self.focus = found.focus if found else None
        rows = found.table.to_dict("records") if found else []
        self.predictors = list(dict.fromkeys(row["predictor"] for row in rows))
        self.predictors.sort(key=lambda name: name != self.focus)
        self.rows = [self._effect(row) for row in rows]

    def _effect(self, row: Any) -> Effect:
        scale, found = scales.PERCENT if row["category"] else self.outcome.scale, median_of(row)
        if row["parameter"] == RATIO:
            scale, found = scales.RATIO, Interval(*np.log(np.clip(found, 1e-300, None)))
        else:
            scale = scale.spelled if row["parameter"] == MEAN else scale.of_differences
        held = None
        if within := row["within"]:  # a column's own name may hold an equals sign
            name = max((own for own in self.predictors if within.startswith(f"{own}=")), key=len)
            held = name, within[len(name) + 1 :]
        return Effect(
            predictor=row["predictor"],
            parameter=row["parameter"],
            level=row["level"],
            versus=row["versus"],
            held=held,
            category=row["category"],
            scale=scale,
            found=found,
            p_increase=row["p_increase"],
            p_value=row["p_value"],
        )

    def of(self, predictor: str, *parameters: str, held: bool = False) -> list[Effect]:
        """On the mean outcome: the averages or, with `held`, those within an interaction."""
        return [
            row
            for row in self.rows
            if row.predictor == predictor
            and row.parameter in parameters
            and bool(row.held) == held
            and not row.category
        ]

    def changes(self, predictor: str, held: bool = False) -> list[Effect]:
        return self.of(predictor, DIFFERENCE, SLOPE, held=held)

    def joint_test(self, predictor: str) -> Effect | None:
        return next(iter(self.of(predictor, JOINT_TEST)), None)


def _sheet(view: FitView, rows: list[Effect], names: list[str], label: str) -> Sheet:
    """Squares are averages over all rows, and dots hold within an interaction."""
    texts = [
        name + (f", {view.titled(row.held[0])} = {row.held[1]}" if row.held else "")
        for name, row in zip(names, rows, strict=True)
    ]
    sheet = marks.row_sheet([Name(text, f"#{at}") for at, text in enumerate(texts, 1)], pitch=0.26)
    axes, scale, places = sheet.axes[0], rows[0].scale, np.arange(len(rows))
    found, is_change = Interval(*np.array([row.found for row in rows]).T), rows[0].parameter != MEAN
    limits = marks.frame([found.middle, *[0] * is_change, *found.at(0)], [*found], 3)
    marks.value_axis(axes, "x", scale, label, limits)
    if is_change:
        axes.axvline(scale.shown(0), label="No effect", **GUIDE)
    is_held = np.array([bool(row.held) for row in rows])
    for chosen, style in ((is_held, POOLED), (~is_held, restyled(POOLED, marker="s", color=INK))):
        marks.intervals(axes, scale.of(found.at(chosen)), places[chosen], style)
    numbers = [
        row.text() if scale.suffix == "%" else row.text().replace(scale.suffix, "") for row in rows
    ]
    if not sheet.is_narrow and max(map(len, numbers)) <= _LONGEST_NUMBERS:
        sheet.name_rows([Name(text) for text in numbers], places, "right")
    return sheet


def _caption(rows: list[Effect]) -> str:
    text = "Lines are 95% intervals."
    if any(row.held for row in rows):
        text += " Squares are averages over all rows, and dots hold another predictor at one value."
    return text + f" Shown are the first {_MOST_ROWS}." * (len(rows) > _MOST_ROWS)


def effects(view: FitView) -> Iterator[Chart]:
    """The effect that `focus` names, and the adjusted means: its own, or else every category's."""
    found = Effects(view)
    focus, outcome = found.focus, found.outcome
    if focus and (rows := found.changes(focus) + found.changes(focus, held=True)):
        shown, scale = rows[:_MOST_ROWS], rows[0].scale
        names = [f"{row.level} against {row.versus}" if row.level else "Slope" for row in shown]
        label = f"{'Ratio of' if scale.is_ratio else 'Change in'} the {outcome.short}"
        label += f" per unit of {view.called(focus)}" * (rows[0].parameter == SLOPE)
        sheet = _sheet(view, shown, names, scale.headed(label))
        yield Chart(
            "effects", "effects", f"The effect of {view.called(focus)}", _caption(rows), sheet
        )
    rows = [
        row for name in ([focus] if focus else found.predictors) for row in found.of(name, MEAN)
    ]
    rows += found.of(focus, MEAN, held=True) if focus else []
    if shown := rows[:_MOST_ROWS]:
        names = [f"{view.titled(row.predictor)} = {row.level}" for row in shown]
        sheet = _sheet(view, shown, names, outcome.axis_label)
        caption = f"What a typical {view.groups.noun.one} would have if every row had that value. "
        title = capital(f"{outcome.name}, by category")
        yield Chart("adjusted_means", "effects", title, caption + _caption(rows), sheet)
