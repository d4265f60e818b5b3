"""Each group against the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.figures import marks
from partialpool.figures.scales import LIFT, MISSING, Interval, Scale
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import GREEN, GUIDE, ORANGE, POOLED, restyled
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, quoted

CLEAR = 0.975  # one side of a 95% interval


@dataclass(frozen=True)
class Contrast:
    name: str  # to follow "a"
    scale: Scale
    found: Interval  # by unit

    def at(self, where: int | Ints) -> Contrast:
        return Contrast(self.name, self.scale, self.found.at(where))

    def middle_text(self, unit: int) -> str:
        found = self.found.at(unit)
        return self.scale.text(found.middle, self.scale.decimals(found))

    def cell(self, unit: int) -> str:
        """For a column whose heading gives any unit longer than %."""
        words = "" if self.scale.suffix == "%" else self.scale.suffix
        return self.text(unit).replace(words, "")

    def text(self, unit: int, lead: str = "") -> str:
        found = self.found.at(unit)
        return MISSING if np.isnan(found.middle) else self.scale.estimate(found, lead)


class AgainstBaseline:
    def __init__(self, view: FitView) -> None:
        assert view.baseline is not None
        rows, self.baseline, better = view.rows(view.headline), view.baseline, view.analysis.better

        def columns(stem: str, middle: str) -> Interval:
            return Interval(*(rows[f"{stem}_{q}"].to_numpy() for q in (middle, "q2.5", "q97.5")))

        scale = view.headline.scale.of_differences
        name = "ratio" if scale.is_ratio else "difference"
        self.difference = Contrast(name, scale, columns("vs_baseline", "mean"))
        self.lift: Contrast | None = None
        if view.headline.null is None and rows["lift_q50"].notna().any():
            name = "lift" if view.is_choice else "relative difference"
            self.lift = Contrast(name, LIFT, columns("lift", "q50"))
        self.chance: Floats = rows["p_beats_baseline" if better else "p_above_baseline"].to_numpy()
        self.sides: Ints = np.select([self.chance > CLEAR, self.chance < 1 - CLEAR], [1, -1])
        self.words = {1: "better", -1: "worse"} if better else {1: "higher", -1: "lower"}
        # The other groups, from the best or the highest. Chances near 1 would tie.
        others = view.groups.units[view.groups.units != self.baseline]
        self.units = view.best_first(others[np.argsort(-view.pooled(view.headline).middle[others])])


def contrast_sheet(
    names: list[Name], contrast: Contrast, sides: Ints, words: dict[int, str]
) -> Sheet:
    """A row for each name. `contrast` and `sides` run over the rows."""
    sheet, found, scale = marks.row_sheet(names, pitch=0.26), contrast.found, contrast.scale
    axes, rows = sheet.axes[0], np.arange(len(names))
    label = scale.headed(capital(f"{contrast.name} against the baseline"))
    marks.value_axis(axes, "x", scale, label, marks.frame([found.middle, 0], [*found], 3))
    axes.axvline(scale.shown(0), label="Baseline", **GUIDE)
    for side, label, style in (
        (1, f"Clearly {words[1]}", restyled(POOLED, color=GREEN, marker="^", ms=6)),
        (0, "Not clear", POOLED),
        (-1, f"Clearly {words[-1]}", restyled(POOLED, color=ORANGE, marker="v", ms=6)),
    ):
        marks.intervals(axes, scale.of(found.at(sides == side)), rows[sides == side], style, label)
    return sheet


def against_baseline(view: FitView) -> Iterator[Chart]:
    if view.baseline is None:
        return
    compared, note = AgainstBaseline(view), ""
    units, shown = compared.units, compared.lift or compared.difference
    if not np.isfinite(shown.found.middle[units]).any():
        return
    if len(units) > (most := marks.most_rows(view.labels) // 2):
        units, note = units[:most], f" Shown are the first {most} of {len(units):,}."
    names = marks.names_of(view, units)
    sheet = contrast_sheet(names, shown.at(units), compared.sides[units], compared.words)
    caption = (
        f"The baseline is {quoted(view.labels[view.baseline])}. Lines are 95% intervals.{note}"
    )
    yield Chart(
        "baseline", "baseline", f"{capital(shown.name)} against the baseline", caption, sheet
    )
