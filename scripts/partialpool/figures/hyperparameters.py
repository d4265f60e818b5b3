"""The posterior of the hyperparameters: Stan's draws over the analytic density."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Floats, evenly_spaced
from partialpool.engines.protocol import AnyEngine
from partialpool.figures import marks
from partialpool.figures.density import Density
from partialpool.figures.parameters import Parameters
from partialpool.figures.sheet import Chart, Sheet
from partialpool.figures.style import INK, PALE, POOLED, SERIES, SKY, restyled
from partialpool.figures.view import FitView
from partialpool.results import Sample

_SHARES = [0.95, 0.8, 0.5]
_MOST_MARGINALS = 6


def free_parameters(engine: AnyEngine) -> list[str]:
    """Those that have priors, with coefficients last."""
    return sorted(engine.priors, key=lambda name: name.startswith("coef["))


def joint(density: Density, sample: Sample, parameters: Parameters) -> Iterator[Chart]:
    if (pair := density.pair()) is None:
        return
    sheet, surface = Sheet(height=3.4), density.surface
    axes = sheet.axes[0]
    draws = [density.drawn(name, sample.state[name]) for name in pair]
    kept = evenly_spaced(len(draws[0]), 3000)
    dots = restyled(POOLED, ms=2, color=SKY, alpha=0.6)

    def shown(*both: Floats) -> list[Floats]:
        pairs = zip(pair, both, strict=True)
        return [parameters[n].scale.shown(density.undrawn(n, values)) for n, values in pairs]

    axes.plot(*shown(*(own[kept] for own in draws)), label="Stan's draws", rasterized=True, **dots)
    levels = np.unique(surface.levels(_SHARES))
    grids = shown(surface.x, surface.y)
    axes.contour(*grids, surface.density, levels, colors=INK, linewidths=0.9, zorder=3)
    axes.plot([], [], color=INK, lw=0.9, label="Analytic density")
    inside = surface.density >= levels[0]
    for which, name, values, grid in zip("xy", pair, draws, (surface.x, surface.y), strict=True):
        bulk = np.quantile(values[np.isfinite(values)], [0.03, 0.97])
        limits = marks.frame([bulk], [grid[inside], values[kept]], 0.45)
        low, high = density.undrawn(name, np.array(limits))
        parameter = parameters[name]
        marks.value_axis(axes, which, parameter.scale, parameter.axis_label, (low, high))
        if density.is_linked(name) and density.support(name) == "positive":
            axes.set(**{f"{which}scale": "log"})
    caption = "The contours enclose 50%, 80% and 95% of the posterior. " + (
        "They are computed from its formula, with no sampling."
        if surface.exact
        else "They are smoothed from the analytic route's own independent draws."
    )
    yield Chart("hyperparameters", "computation", "Two routes to one posterior", caption, sheet)


def marginals(density: Density, sample: Sample, parameters: Parameters) -> Iterator[Chart]:
    every = free_parameters(density.engine)
    names = list(filter(density.has, every))[:_MOST_MARGINALS]
    sheet = Sheet(len(names), 2, 1.2)
    for axes, name in zip(sheet.axes, names, strict=True):
        draws, scale = sample.state[name], parameters[name].scale
        low, median, high = np.quantile(draws, [0.002, 0.5, 0.995])
        is_long = density.support(name) == "positive" and high > 8 * median and low > 0
        if is_long and not scale.is_ratio:
            edges = np.geomspace(low, high, 33)
        else:
            reach = 6 * np.ptp(np.quantile(draws, [0.25, 0.75]))  # tails can be very long
            low, high = max(low, median - reach), min(high, median + reach)
            edges = np.linspace(low, high if high > low else low + abs(low) + 1e-9, 33)
        shown = scale.shown(edges)
        axes.set_xscale("log" if is_long or scale.is_ratio else "linear")
        steps = np.diff(axes.xaxis.get_transform().transform(shown)).clip(1e-300)
        sampled = np.histogram(draws, edges)[0] / len(draws) / steps
        axes.stairs(sampled, shown, fill=True, color=SKY, lw=0, label="Stan's draws")
        heights = np.diff(density.cdf(name, edges)) / steps
        axes.plot((shown[1:] + shown[:-1]) / 2, heights, color=INK, lw=1.1, label="Analytic")
        axes.set(xlabel=parameters[name].axis_label, yticks=[], xlim=shown[[0, -1]])
    for axes in sheet.axes[:: sheet.columns]:
        axes.set_ylabel("Density")
    caption = "The posterior of each parameter of the population."
    if not all(map(density.is_exact, names)):
        caption += " A line that is not smooth comes from the analytic route's independent draws."
    if len(names) < len(every):
        caption += f" Shown are {len(names)} of {len(every)}."
    yield Chart("marginals", "computation", "Each parameter by both routes", caption, sheet)


def given_spread(view: FitView) -> Iterator[Chart]:
    """Only where every coordinate is a scale, so that the means are integrated out exactly."""
    engine, quantity, solution = view.single, view.headline, view.fit.solution
    if (
        engine is None
        or solution is None
        or len(engine.model.estimands) > 1
        or not all(c.is_scale for c in engine.coordinates)
    ):
        return
    density, spread, units = Density(engine, solution), quantity.term.spread, view.groups.units
    likely = view.spread(quantity)
    reach = min(1.4 * likely.high, 8 * likely.middle)
    nodes = np.tile(solution.mode, (240, 1))
    steps = density.span(0, 2)
    nodes[:, 0] = np.linspace(min(steps[0], steps[1] - 7), steps[1], len(nodes))
    tau = density.at(nodes)[spread].mean[:, 0]
    nodes, tau = nodes[tau <= reach], tau[tau <= reach]
    units = units[view.pooled(quantity).middle[units].argsort()][evenly_spaced(len(units), 12)]
    means = engine.conditional(nodes, units)[quantity.term.name].mean

    sheet = Sheet(height=3.0)
    axes = sheet.axes[0]
    across = view.parameters[spread]
    band = across.scale.of(likely)
    axes.axvspan(
        band.low, band.high, color=PALE, alpha=0.7, lw=0, label="95% interval of the spread"
    )
    limits, ends = marks.frame([means.ravel()], []), means[-1].copy()
    order, gap = ends.argsort(), (limits[1] - limits[0]) / 22
    for place, column in enumerate(order):
        heights = quantity.scale.shown(means[:, column])
        axes.plot(across.scale.shown(tau), heights, color=SERIES[place % 6], lw=1.3)
    # Labels keep their order, and are pushed apart and then back inside the panel.
    stairs = gap * np.arange(len(units))
    lifted = np.maximum.accumulate(ends[order] - stairs)
    places = np.minimum(lifted, limits[1] - stairs[-1]) + stairs
    sheet.name_rows(marks.names_of(view, units[order]), quantity.scale.shown(places), "right")
    marks.value_axis(axes, "y", quantity.scale, quantity.axis_label, limits)
    noun = view.groups.noun
    marks.value_axis(axes, "x", across.scale, across.axis_label, (0, tau[-1]))
    caption = (
        f"E(θ | τ, y): what each {noun.one}'s estimate would be if the spread were known. At the "
        "left they are pooled completely, and far to the right not at all. The answer averages "
        "along these curves, by the posterior of τ."
    )
    if len(engine.coordinates) > 1:
        caption += " The residual sd is held at its mode."
    if len(units) < len(view.groups.units):
        caption += f" Shown are {len(units)} of {len(view.groups.units):,}."
    yield Chart("given_spread", "computation", "How estimates depend on the spread", caption, sheet)
