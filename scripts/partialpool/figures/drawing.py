"""Choose an analysis's figures from what its record holds, and save them."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.style

from partialpool.figures import (
    adjustment,
    bubbles,
    chains,
    criticism,
    forest,
    funnel,
    hyperparameters,
    lines,
    shrinkage,
)
from partialpool.figures.density import Density
from partialpool.figures.drawn import Drawn
from partialpool.figures.overview import overview
from partialpool.figures.saving import save
from partialpool.figures.sheet import Chart
from partialpool.figures.style import SETTINGS
from partialpool.figures.view import FitView
from partialpool.record import AnalysisRecord

# In the report's order. Each yields nothing where it does not apply.
_OF_THE_ANSWER = (
    forest.distribution,
    forest.nesting,
    forest.forest,
    lines.fitted_lines,
    lines.plane,
    bubbles.bubbles,
    shrinkage.shrinkage,
    funnel.funnel,
    adjustment.adjustment,
    forest.ranks,
    criticism.predictive_checks,
    criticism.trends,
    criticism.held_out,
    shrinkage.methods,
    shrinkage.truth,
)


def charts(record: AnalysisRecord) -> Iterator[Chart]:
    """A fit that is not verified gets only the figures that help to find out why."""
    if record.has_many_fits:
        yield from overview(record)
        return
    fit = next(record.fits())
    view = None if fit.answer is None else FitView(record.analysis, fit)
    for chart in _OF_THE_ANSWER:
        yield from chart(view) if view else ()
    if fit.engine and fit.sample and fit.solution:
        density = Density(fit.engine, fit.solution)
        yield from hyperparameters.joint(density, fit.sample)
        yield from hyperparameters.marginals(density, fit.sample)
    if view:
        yield from hyperparameters.given_spread(view)
    if fit.verdict:
        yield from chains.agreement(fit.verdict)
    if fit.engine and fit.sample:
        yield from chains.traces(fit.engine, fit.sample)


def draw_figures(record: AnalysisRecord, folder: Path | None = None) -> list[Drawn]:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.style.context(["default", SETTINGS]):  # whatever the user's matplotlibrc says
        return [save(chart, folder) for chart in charts(record)]
