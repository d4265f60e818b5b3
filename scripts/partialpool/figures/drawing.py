"""Choose an analysis's figures from what its record holds, and save them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib.style

from partialpool.figures import (
    adjustment,
    baseline,
    bubbles,
    chains,
    criticism,
    effects,
    forest,
    funnel,
    hyperparameters,
    lines,
    shares,
    shrinkage,
)
from partialpool.figures.density import Density
from partialpool.figures.drawn import Drawn
from partialpool.figures.overview import overview_of
from partialpool.figures.parameters import Parameters
from partialpool.figures.saving import as_svg, save
from partialpool.figures.sheet import Chart, for_a_phone
from partialpool.figures.style import SETTINGS
from partialpool.figures.view import FitView
from partialpool.record import AnalysisRecord


def _for_each_factor(
    chart: Callable[[FitView], Iterator[Chart]],
) -> Callable[[FitView], Iterator[Chart]]:
    return lambda view: (own for panel in view.panels for own in chart(panel))


# In the report's order. Each yields nothing where it does not apply.
_OF_THE_ANSWER = (
    baseline.against_baseline,
    effects.effects,
    shares.variance,
    *map(_for_each_factor, (forest.distribution, forest.nesting, forest.forest)),
    *map(_for_each_factor, (shares.categories, lines.fitted_lines)),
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


Maker = Callable[[], Iterable[Chart]]
# `spread(task, count)` gives task(0), task(1), ..., and may share them among processes.
Spread = Callable[[Callable[[int], Any], int], Iterable[Any]]


def _makers(record: AnalysisRecord) -> Iterator[Maker]:
    """A fit that is not verified gets only the figures that help to find out why."""
    if record.has_many_fits:
        yield overview_of(record)
        return
    fit = next(record.fits())
    engine, sample, solution = fit.engine, fit.sample, fit.solution
    view = cache(lambda: FitView(record.analysis, fit))

    def parameters() -> Parameters:
        assert engine
        return Parameters(record.analysis, engine)

    for chart in _OF_THE_ANSWER if fit.answer else ():
        yield partial(lambda own: own(view()), chart)
    if engine and sample and solution:
        density = cache(lambda: Density(engine, solution))
        yield lambda: hyperparameters.joint(density(), sample, parameters())
        yield lambda: hyperparameters.marginals(density(), sample, parameters())
    if fit.answer:
        yield lambda: hyperparameters.given_spread(view())
    if fit.verdict:
        yield partial(chains.agreement, fit.verdict)
    if engine and sample:
        yield lambda: chains.traces(engine, sample, parameters())


def _in_turn[T](task: Callable[[int], T], count: int) -> Iterable[T]:
    return map(task, range(count))


def _for_each_maker[T](
    record: AnalysisRecord, task: Callable[[Maker], T], spread: Spread
) -> list[T]:
    makers = list(_makers(record))
    with matplotlib.style.context(["default", SETTINGS]):  # whatever matplotlibrc says
        return list(spread(lambda number: task(makers[number]), len(makers)))


def draw_figures(record: AnalysisRecord, spread: Spread = _in_turn) -> list[Drawn]:
    """For the report."""

    def draw(maker: Maker) -> list[Drawn]:
        wide = list(map(as_svg, maker()))
        with for_a_phone():
            narrow = [as_svg(chart).svg for chart in maker()]
        return [replace(own, narrow_svg=svg) for own, svg in zip(wide, narrow, strict=True)]

    return [figure for some in _for_each_maker(record, draw, spread) for figure in some]


def write_figures(record: AnalysisRecord, folder: Path, spread: Spread = _in_turn) -> None:
    def write(maker: Maker) -> None:
        for chart in maker():
            save(chart, folder)

    _for_each_maker(record, write, spread)
