"""Groups' estimates against the covariates that describe them as a whole."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from partialpool.arrays import Floats
from partialpool.figures import marks
from partialpool.figures.sheet import Chart, Name, Sheet, sheet_width, shortened
from partialpool.figures.style import BLUE, GREY, POOLED, restyled
from partialpool.figures.view import FitView, interval_of
from partialpool.model.design import Predictor
from partialpool.model.traits import Traits

_MOST_PANELS, _MOST_CATEGORIES = 4, 12


def _trend(view: FitView, axes: Axes, predictors: list[Predictor], values: Floats) -> Floats:
    """Draw the fitted line, or each category's level, and return the groups' places along x."""
    first, scale = predictors[0], view.headline.scale
    if first.level is None:
        x = values[:, 0]
        grid = np.linspace(*marks.frame([x], []), 40)
        design = grid[:, None]
    else:
        grid = np.arange(len(predictors) + 1.0)
        x = values @ grid[1:] + 0.25 * np.cos(np.arange(len(values)) * 2.4)
        design = np.eye(len(grid))[:, 1:]
    standard, names = view.engine.standard, [f"coef[{p.name}]" for p in predictors]
    traits = np.tile(standard.traits.values[standard.groups].mean(axis=0), (len(grid), 1))
    traits[:, [standard.names.index(name) for name in names]] = design - first.centre
    along = Traits(traits, standard.traits.factor[-1:].repeat(len(grid)))
    centres = standard.publish(view.state, standard.centre(view.state), along)[
        view.headline.term.name
    ]
    fit = scale.of(interval_of(centres))
    if first.level is None:
        axes.fill_between(grid, fit.low, fit.high, color=BLUE, alpha=0.15, lw=0)
        axes.plot(grid, fit.middle, color=BLUE)
    else:
        marks.segments(axes, grid, fit.low, grid, fit.high, color=BLUE, lw=2)
        axes.plot(grid, fit.middle, **restyled(POOLED, marker="s", ms=6))
        levels = [str(first.reference), *(str(p.level) for p in predictors)]
        room = (sheet_width() - 1.6) / len(grid)
        axes.set_xticks(grid, shortened([Name(text) for text in levels], room))
        axes.set_xlim(-0.5, len(grid) - 0.5)
    return x


def bubbles(view: FitView) -> Iterator[Chart]:
    rows = view.method_rows(view.headline, "none")
    raw, weights = view.raw(view.headline).middle, rows["sd"].to_numpy() ** -2.0
    if view.model.likelihood.is_count:  # a low rate has a small sd, and is no better known for that
        weights = view.totals(view.data.size)
    raw, weights = raw[view.groups.units], weights[view.groups.units]
    if not view.moderated or view.model.slopes or not np.isfinite(raw).any():
        return
    columns: dict[str, list[tuple[Predictor, Floats]]] = {}
    standard = view.engine.standard
    for position in np.flatnonzero(standard.is_trait[-1]):
        predictor = view.data.covariates[position]
        values = standard.traits.values[standard.groups, position] + predictor.centre
        columns.setdefault(predictor.column, []).append((predictor, values))
    chosen = [parts for parts in columns.values() if len(parts) < _MOST_CATEGORIES][:_MOST_PANELS]
    if not chosen:
        return
    sheet, quantity = Sheet(len(chosen), height=2.8), view.headline
    largest = 350 if len(raw) <= 100 else 35_000 / len(raw) + 2
    areas = np.nan_to_num(weights / weights[np.isfinite(weights)].max(initial=1e-300), posinf=1)
    for axes, parts in zip(sheet.axes, chosen, strict=True):
        predictors = [predictor for predictor, _ in parts]
        x = _trend(view, axes, predictors, np.column_stack([values for _, values in parts]))
        axes.scatter(
            x,
            quantity.scale.shown(raw),
            largest * areas.clip(0.02),
            facecolor=f"{GREY}40",
            edgecolor=GREY,
            lw=0.7,
            rasterized=len(raw) > 400,
        )
        limits = marks.frame([raw], [*view.pooled(quantity)], 0.15)
        marks.value_axis(axes, "y", quantity.scale, quantity.axis_label, limits)
        axes.set_xlabel(view.titled(predictors[0].column))
    caption = (
        f"Each bubble is one {view.groups.noun.one}'s own estimate, larger where it is more "
        "precise. Blue is the fitted centre with its 95% interval"
        + ", with the other covariates at their averages" * (len(columns) > 1)
        + "."
    )
    yield Chart("bubbles", "groups", "What the covariates explain", caption, sheet)
