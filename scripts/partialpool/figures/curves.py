"""What the figure of fitted lines shows: some groups' rows, and lines through them."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, Ints, evenly_spaced, sum_by
from partialpool.figures.scales import PLAIN, Scale, summary_of
from partialpool.figures.view import FitView
from partialpool.model.draws import LATENT
from partialpool.model.likelihoods.ordinal import scores
from partialpool.model.standardising import LinearStandard

MOST_POINTS = 60  # of a group
_STEPS = 17
_MOST_OCCASIONS = 30


@dataclass(frozen=True)
class Curves:
    x: Floats  # of the rows that are drawn
    y: Floats
    cell: Ints  # the position of each one's group among those shown
    along: Floats  # (groups, points)
    heights: dict[str, Floats]  # likewise, by a method of pooling.csv, or "typical"
    note: str
    scale: Scale = PLAIN


def along_column(view: FitView) -> str | None:
    """The number whose slope varies by group, or else one that marks repeated occasions."""
    data = view.data
    if data.coding is None:
        return data.varying.column if data.varying else None
    numbers = [
        column
        for column, is_trait in view.predictors.items()
        if not is_trait and column in data.inputs
    ]
    varying = {key for own in data.coding.varying[data.lead] for key in data.coding.keys_of(own)}
    counts = {column: len(np.unique(data.inputs[column])) for column in numbers}
    most = min(_MOST_OCCASIONS, 2 * data.row_count / data.group_count)
    has_own_values = view.leads and data.se is None
    if view.model.likelihood.has_trials and data.size.max() == 1:  # dots at 0 and 1 show no line
        has_own_values = False
    repeated = [column for column in numbers if has_own_values and 2 < counts[column] <= most]
    sloped = [column for column in numbers if column in varying and counts[column] > 1]
    return next(iter(sloped + repeated), None)


def _rows_of(view: FitView, units: Ints) -> tuple[Ints, Ints]:
    """Some rows of each of these groups, and the position of each row's group among them."""
    members = [np.flatnonzero((view.data.group == unit) & (view.data.size > 0)) for unit in units]
    kept = [rows[evenly_spaced(len(rows), MOST_POINTS)] for rows in members]
    return np.concatenate(kept), np.repeat(np.arange(len(units)), list(map(len, kept)))


def _straight(view: FitView, units: Ints) -> Curves:
    standard, varying = view.engine.standard, view.data.varying
    assert isinstance(standard, LinearStandard) and varying
    rows, cell = _rows_of(view, units)
    shown, x = view.data.take(rows), varying.values[rows]
    effects = [view.parameter(f"coef[{c.name}]").middle for c in shown.covariates]
    beyond = shown.covariate_matrix() - standard.held_at(standard.traits)[shown.group]
    along = np.tile(np.array([x.min(), x.max()]) + 0.04 * np.ptp(x) * np.r_[-1, 1], (len(units), 1))
    heights = {}
    for method in ("complete", "none", "hierarchical"):
        level, slope = (
            view.pooled(q) if method == "hierarchical" else summary_of(view.method_rows(q, method))
            for q in view.quantities
        )
        steps = slope.middle[units, None] * (along - varying.centre)
        heights[method] = level.middle[units, None] + steps
    note = (
        f" The effects of covariates within each {view.groups.noun.one} are taken out of "
        f"{view.called(view.analysis.names().outcome)}."
    )
    y = shown.outcome - beyond @ np.array(effects)
    return Curves(x, y, cell, along, heights, note * bool(beyond.any()))


def _of_formula(view: FitView, units: Ints, column: str) -> Curves:
    """A group's mean outcome over its own rows, had they all been at each value in turn."""
    engine = view.formula
    assert engine
    rows, cell = _rows_of(view, units)
    shown, likelihood = view.data.take(rows), view.model.likelihood
    x, noun = shown.inputs[column], view.groups.noun
    low, high = np.full(len(units), np.nan), np.full(len(units), np.nan)
    np.fmin.at(low, cell, x)
    np.fmax.at(high, cell, x)
    along = np.linspace(low, high, _STEPS, axis=1)
    state = {name: own.mean(axis=0, keepdims=True) for name, own in view.sample.state.items()}
    typical = state[LATENT].copy()
    typical[:, engine.publisher.mix.places(view.model.lead, units)] = 0
    weights = shown.size / sum_by(cell, shown.size, len(units))[cell]
    outcomes = view.model.likelihood_at(state if shown.se is None else {})

    def mean_at(values: Floats, raw: Floats) -> Floats:
        moved = replace(shown, inputs=shown.inputs | {column: values[cell]})
        means = outcomes.expectations(engine.standard.linear(state, raw, moved))["theta"][0]
        return sum_by(cell, weights * means, len(units))

    heights = {
        name: np.column_stack([mean_at(values, raw) for values in along.T])
        for name, raw in (("typical", typical), ("hierarchical", state[LATENT]))
    }
    y = shown.outcome / shown.size
    if shown.categories:
        y = scores(shown.categories)[shown.outcome.astype(np.int64)]
    note = (
        f" Lines are at the posterior means, for each {noun.one}'s own rows. The typical line "
        f"leaves out only the {noun.one}'s own effects."
    )
    is_converted = likelihood.is_count or view.analysis.measure
    return Curves(x, y, cell, along, heights, note, view.headline.scale if is_converted else PLAIN)


def curves_of(view: FitView, units: Ints, column: str) -> Curves:
    return _of_formula(view, units, column) if view.formula else _straight(view, units)
