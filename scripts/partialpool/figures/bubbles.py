"""Groups' estimates against the covariates that describe them as a whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from partialpool.arrays import Floats
from partialpool.engines.multilevel.estimands import Levels
from partialpool.engines.multilevel.publishing import Publisher
from partialpool.figures import marks
from partialpool.figures.sheet import Chart, Name, Sheet, sheet_width, shortened
from partialpool.figures.style import BLUE, GREY, POOLED, restyled
from partialpool.figures.view import FitView, interval_of
from partialpool.model.standardising import Standard
from partialpool.model.traits import Traits

_MOST_PANELS, _MOST_CATEGORIES = 4, 12


@dataclass(frozen=True)
class _Trait:
    column: str
    values: Floats  # by group: the number, or the position of its category
    levels: tuple[str, ...]  # of a category, the reference first
    # Draws of the headline for groups with no effects, these values, and average other traits.
    centres: Callable[[Floats], Floats]


def _traits_of_keys(view: FitView, standard: Standard) -> Iterator[_Trait]:
    held, covariates = standard.traits.values[standard.groups], view.data.covariates

    def centres(places: list[int], grid: Floats) -> Floats:
        first, traits = covariates[places[0]], np.tile(held.mean(axis=0), (len(grid), 1))
        design = grid[:, None] if first.level is None else np.eye(len(grid))[:, 1:]
        traits[:, places] = design - first.centre
        along = Traits(traits, standard.traits.factor[-1:].repeat(len(grid)))
        found = standard.publish(view.state, standard.centre(view.state), along)
        return found[view.headline.term.name]

    for column in (name for name, is_trait in view.predictors.items() if is_trait):
        places = [at for at, own in enumerate(covariates) if own.column == column]
        first = covariates[places[0]]
        values = (held[:, places] + first.centre) @ (1.0 + np.arange(len(places)))
        levels = (first.reference, *(covariates[at].level for at in places))
        named = () if first.level is None else tuple(map(str, levels))
        yield _Trait(column, values, named, partial(centres, places))


def _traits_of_formula(view: FitView, publisher: Publisher) -> Iterator[_Trait]:
    mix, variables = publisher.mix, publisher.mix.coding.variables

    def centres(key: str, grid: Floats) -> Floats:
        inputs = {name: np.full(len(grid), own.mean()) for name, own in mix.trait_inputs.items()}
        using = [at for at in mix.trait_variables if key in variables[at].keys]
        traits = {at: np.tile(own.mean(axis=0), (len(grid), 1)) for at, own in mix.traits.items()}
        traits |= mix.coding.parts(inputs | {key: grid}, using)
        return publisher.publish(view.state, Levels(len(grid), traits, {}))[view.headline.term.name]

    keys = {key: variables[at] for at in mix.trait_variables for key in variables[at].keys}
    for key, variable in keys.items():
        column = variable.name if variable.levels else key
        yield _Trait(column, mix.trait_inputs[key], variable.levels, partial(centres, key))


def _trend(view: FitView, axes: Axes, trait: _Trait) -> Floats:
    """Draw the fitted line, or each category's level, and return the groups' places along x."""
    if not trait.levels:
        grid = np.linspace(trait.values.min(), trait.values.max(), 40)
        fit = view.headline.scale.of(interval_of(trait.centres(grid)))
        axes.fill_between(grid, fit.low, fit.high, color=BLUE, alpha=0.15, lw=0)
        axes.plot(grid, fit.middle, color=BLUE)
        return trait.values
    grid = np.arange(len(trait.levels), dtype=np.float64)
    fit = view.headline.scale.of(interval_of(trait.centres(grid)))
    marks.segments(axes, grid, fit.low, grid, fit.high, color=BLUE, lw=2)
    axes.plot(grid, fit.middle, **restyled(POOLED, marker="s", ms=6))
    room = (sheet_width() - 1.6) / len(grid)
    axes.set_xticks(grid, shortened([Name(text) for text in trait.levels], room))
    axes.set_xlim(-0.5, len(grid) - 0.5)
    return np.asarray(trait.values + 0.25 * np.cos(np.arange(len(trait.values)) * 2.4))


def bubbles(view: FitView) -> Iterator[Chart]:
    rows = view.method_rows(view.headline, "none")
    raw, weights = view.raw(view.headline).middle, rows["sd"].to_numpy() ** -2.0
    if view.model.likelihood.is_count:  # a low rate has a small sd, and is no better known for that
        weights = view.totals(view.data.size)
    raw, weights = raw[view.groups.units], weights[view.groups.units]
    if not view.moderated or len(view.quantities) > 1 or not np.isfinite(raw).any():
        return
    if view.formula:
        traits = list(_traits_of_formula(view, view.formula.publisher))
    else:
        assert view.single
        traits = list(_traits_of_keys(view, view.single.standard))
    chosen = [trait for trait in traits if len(trait.levels) <= _MOST_CATEGORIES][:_MOST_PANELS]
    if not chosen:
        return
    sheet, quantity = Sheet(len(chosen), height=2.8 if len(chosen) < 3 else 1.7), view.headline
    largest = 350 if len(raw) <= 100 else 35_000 / len(raw) + 2
    areas = np.nan_to_num(weights / weights[np.isfinite(weights)].max(initial=1e-300), posinf=1)
    for axes, trait in zip(sheet.axes, chosen, strict=True):
        axes.scatter(
            _trend(view, axes, trait),
            quantity.scale.shown(raw),
            largest * areas.clip(0.02),
            facecolor=f"{GREY}40",
            edgecolor=GREY,
            lw=0.7,
            rasterized=len(raw) > 400,
        )
        limits = marks.frame([raw], [*view.pooled(quantity)], 0.15)
        marks.value_axis(axes, "y", quantity.scale, quantity.axis_label, limits)
        axes.set_xlabel(view.titled(trait.column))
    caption = (
        f"Each bubble is one {view.groups.noun.one}'s own estimate, larger where it is more "
        "precise. Blue is the fitted centre with its 95% interval"
        + ", with the other covariates at their averages" * (len(traits) > 1)
        + "."
    )
    yield Chart("bubbles", "groups", "What the covariates explain", caption, sheet)
