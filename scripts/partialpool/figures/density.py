"""The analytic posterior of the hyperparameters, on grids that can be drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from partialpool.arrays import Floats, blocks, evenly_spaced
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine, log_density_of
from partialpool.integrate.conditionals import LINKS, Conditional, Point, point
from partialpool.results import Solution

_SIDE = 70  # of a grid
_AFFORDABLE = 2e8  # nodes × terms of the density


@dataclass(frozen=True)
class Surface:
    """A density over two axes, on a grid that may be curved."""

    x: Floats
    y: Floats
    density: Floats
    mass: Floats  # of each point's cell
    exact: bool

    def levels(self, shares: list[float]) -> Floats:
        """The heights whose contours enclose these shares of the mass."""
        order = np.argsort(-self.density, axis=None)
        enclosed = self.mass.ravel()[order].cumsum() / self.mass.sum()
        return np.interp(shares, enclosed, self.density.ravel()[order])


def _blurred(values: Floats, positive: bool) -> tuple[Floats, Floats]:
    """A grid, and each value's normal kernel on it. A positive one's is reflected at 0."""
    low, lower, upper, high = np.quantile(values, [0.001, 0.16, 0.84, 0.999])
    bandwidth = max(0.65 * (upper - lower) * len(values) ** (-1 / 6), (high - low) / _SIDE, 1e-300)
    start = low - 2 * bandwidth
    grid = np.linspace(max(start, 0) if positive else start, high + 2 * bandwidth, _SIDE)
    images = np.array([values, -values] if positive else [values])[:, None]
    return grid, np.exp(-0.5 * ((grid[:, None] - images) / bandwidth) ** 2).sum(axis=0)


class Density:
    """A formula's nodes fix only its scales, and its `log_density` may be an approximation. So it
    has just those parameters, and they come from the analytic route's draws."""

    def __init__(self, engine: AnyEngine, solution: Solution) -> None:
        self.engine, self.solution = engine, solution
        self._is_computable = not isinstance(engine, Multilevel)
        self.is_line = self._is_computable and len(engine.coordinates) == 1

    def at(self, nodes: Floats) -> dict[str, Conditional]:
        with np.errstate(all="ignore"):
            if isinstance(self.engine, Multilevel):
                engine, scales = self.engine, self.engine.scales.at(nodes).published
                names = (name for name in engine.population if name in scales)
                return {name: point(scales[name], engine.model.kind_of(name)) for name in names}
            return cast(Engine, self.engine).hyperparameters(nodes)

    def has(self, name: str) -> bool:
        return name in self._weighted[0]

    def span(self, axis: int, count: int) -> Floats:
        """Even steps along one coordinate, over all but a trace of its mass."""
        low, high = np.quantile(self.solution.draws[:, axis], [0.0002, 0.9998])
        return np.linspace(low - 0.08 * (high - low), high + 0.08 * (high - low), count)

    def _mass(self, nodes: Floats) -> Floats:
        log_density = log_density_of(self.engine)(nodes)
        return np.asarray(np.exp(log_density - log_density.max()))

    @cached_property
    def _weighted(self) -> tuple[dict[str, Conditional], Floats]:
        """Along a fine grid if there is one coordinate, and otherwise at independent draws."""
        if self.is_line:
            nodes = self.span(0, 600)[:, None]
            return self.at(nodes), self._mass(nodes)
        draws = self.solution.draws
        nodes = draws[evenly_spaced(len(draws), max(2000, int(_AFFORDABLE / self.engine.cost)))]
        return self.at(nodes), np.ones(len(nodes))

    def support(self, name: str) -> str:
        return self._weighted[0][name].support

    def is_exact(self, name: str) -> bool:
        return self.is_line or not isinstance(self._weighted[0][name], Point)

    def cdf(self, name: str, values: Floats) -> Floats:
        quantity, weights = self._weighted[0][name], self._weighted[1] / self._weighted[1].sum()
        if isinstance(quantity, Point):
            order = quantity.mean[:, 0].argsort()
            reached = weights[order].cumsum() - weights[order] / 2
            return np.asarray(np.interp(values, quantity.mean[order, 0], reached, 0, 1))
        first = np.zeros(len(values), dtype=np.int64)
        parts = blocks(len(values), len(weights))
        return np.concatenate([weights @ quantity.cdf(values[k], first[k]) for k in parts])

    def pair(self) -> tuple[str, str] | None:
        """What to draw across and up: where the population lies, and how widely it is spread."""
        names = [own.parameter for own in self.engine.coordinates if self.has(own.parameter)]
        if self.is_line:
            return self.engine.population[0], names[0]
        return (names[1], names[0]) if names[1:] else None

    def is_linked(self, name: str) -> bool:
        """Whether to draw its logit or logarithm. Standard deviations are clearer as they are."""
        is_sd = name.partition("[")[0] in ("sigma", "tau", "between_sd")
        return not is_sd and self.support(name) != "real"

    def drawn(self, name: str, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return LINKS[self.support(name)][0](values) if self.is_linked(name) else values

    def undrawn(self, name: str, values: Floats) -> Floats:
        return LINKS[self.support(name)][1](values) if self.is_linked(name) else values

    @cached_property
    def surface(self) -> Surface:
        pair = self.pair()
        assert pair
        across, up = pair
        if self.is_line:
            return self._normal_given_scale(across, up)
        is_plane = self._is_computable and len(self.engine.coordinates) == 2
        if is_plane and self.engine.cost * _SIDE**2 < _AFFORDABLE:
            return self._mapped(across, up)
        x, y = (self.drawn(name, self._weighted[0][name].mean[:, 0]) for name in (across, up))
        finite = np.isfinite(x + y)
        (xs, of_x), (ys, of_y) = (
            _blurred(values[finite], self.support(name) == "positive" and not self.is_linked(name))
            for values, name in ((x, across), (y, up))
        )
        density = of_y @ of_x.T
        x, y = np.meshgrid(xs, ys)
        return Surface(x, y, density, density, exact=False)

    def _with_jacobian(self, x: Floats, y: Floats, mass: Floats) -> Surface:
        """`mass` is per cell of an even grid, whose points land at `x` and `y`."""
        with np.errstate(all="ignore"):
            (x0, x1), (y0, y1) = np.gradient(x), np.gradient(y)
            density = np.nan_to_num(mass / np.abs(x0 * y1 - x1 * y0), posinf=0)
        return Surface(x, y, density, mass, exact=True)

    def _mapped(self, across: str, up: str) -> Surface:
        nodes = np.stack(np.meshgrid(self.span(0, _SIDE), self.span(1, _SIDE)), -1).reshape(-1, 2)
        found = self.at(nodes)
        x, y = (self.drawn(n, found[n].mean.reshape(_SIDE, _SIDE)) for n in (across, up))
        return self._with_jacobian(x, y, self._mass(nodes).reshape(_SIDE, _SIDE))

    def _normal_given_scale(self, across: str, up: str) -> Surface:
        nodes, z = self.span(0, 2 * _SIDE)[:, None], np.linspace(-4.5, 4.5, _SIDE)
        found = self.at(nodes)
        x = found[across].mean + np.sqrt(found[across].variance) * z
        y = np.broadcast_to(self.drawn(up, found[up].mean), x.shape)
        return self._with_jacobian(x, y, self._mass(nodes)[:, None] * np.exp(-(z**2) / 2))
