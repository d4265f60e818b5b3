"""Smoothing the steps out of a mixture's distribution function.

A group's posterior is a weighted sum over the nodes of its distribution given the node. When groups
hardly differ, each of those is a narrow spike at the population's rate, so the sum of their CDFs is
a staircase and its quantiles are poor. Such spikes are therefore blurred by a kernel a little
narrower than the gap between nodes. The kernel is the sixth-order Gaussian one (Wand and Schucany
1990, "Gaussian-based kernels"), which leaves the first five moments of the sum unchanged.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from partialpool.arrays import Floats, Ints
from partialpool.engines.analytic.spread import spread_of_units, typical_nodes
from partialpool.engines.protocol import Engine
from partialpool.integrate.conditionals import LINKS, Conditional
from partialpool.results import Quadrature

Conditionals = Callable[[Floats], dict[str, Conditional]]

_NUDGE = 0.2  # of the kernel's width, for the difference quotient


@dataclass(frozen=True)
class Smoothed:
    exact: Conditional
    centre: Floats  # these three are on the link scale
    own_variance: Floats
    kernel_variance: Floats

    @property
    def support(self) -> str:
        return self.exact.support

    @property
    def mean(self) -> Floats:
        return self.exact.mean

    @property
    def variance(self) -> Floats:
        return self.exact.variance

    @property
    def kurtosis(self) -> Floats | float:
        return self.exact.kurtosis

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        found = self.exact.cdf(x, columns)
        node, place = np.nonzero(self.kernel_variance[:, columns] > 0)
        cell = node, columns[place]
        own, kernel = self.own_variance[cell], self.kernel_variance[cell]
        gap = LINKS[self.support][0](x)[place] - self.centre[cell]
        u, share = np.clip(gap / np.sqrt(own + kernel), -40, 40), kernel / (own + kernel)
        sharpening = share / 2 * u * (1 - share / 4 * (u * u - 3)) * np.exp(-u * u / 2)
        # A narrow conditional is nearly normal, so only the normal's change is added to it.
        found[node, place] += ndtr(u) + sharpening / np.sqrt(2 * np.pi) - ndtr(gap / np.sqrt(own))
        return found


def _smoothed(quantity: Conditional, nudged: list[Conditional]) -> Conditional:
    link, mean = LINKS[quantity.support][0], quantity.mean
    rooms = {"real": np.ones_like(mean), "positive": mean, "probability": mean * (1 - mean)}
    room = rooms[quantity.support]
    centre, own = link(mean), np.maximum(quantity.variance / room**2, 1e-300)
    wanted = sum((link(other.mean) - centre) ** 2 for other in nudged) / _NUDGE**2
    normal_enough = np.isfinite(wanted) & ((own < 0.2) | (quantity.support == "real"))
    kernel = np.where(normal_enough, wanted - own, 0)
    return Smoothed(quantity, centre, own, kernel) if (kernel > 0).any() else quantity


@dataclass(frozen=True)
class Smoother:
    moves: Floats  # a row for each direction in the coordinates, as long as the kernel is wide

    def __call__(self, conditionals: Conditionals, nodes: Floats) -> dict[str, Conditional]:
        found = conditionals(nodes)
        nudged = [conditionals(nodes + _NUDGE * move) for move in self.moves]
        if not nudged:
            return found
        with np.errstate(all="ignore"):
            return {name: _smoothed(q, [n[name] for n in nudged]) for name, q in found.items()}

    def units(self, engine: Engine, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        return self(lambda at: engine.conditional(at, units), nodes)


def smoother_for(engine: Engine, rule: Quadrature) -> Smoother:
    """One that does nothing, and costs nothing, if no conditional is narrow."""
    size = len(engine.coordinates)
    sd = np.sqrt(rule.weights @ (rule.nodes - rule.weights @ rule.nodes) ** 2)
    moves = np.diag(sd)[[coordinate.is_location for coordinate in engine.coordinates]]
    if len(moves) > 3:
        moves = np.array([moves[0], moves[1:].sum(axis=0) / np.sqrt(len(moves) - 1)])
    # About 0.7 of a lattice step: steps are near 0.5 sd in two dimensions, and 0.8 in more.
    smoother = Smoother(moves * (0.35 if size <= 2 else 0.55))
    if len(moves):
        # Scales at their extremes, where conditionals are narrowest, as well as typical nodes.
        likely = rule.nodes[rule.weights > 1e-4 * rule.weights.max()]
        nodes = np.vstack(
            [
                typical_nodes(rule, 8),
                likely[likely.argmin(axis=0)[:2]],
                likely[likely.argmax(axis=0)[:2]],
            ]
        )
        with np.errstate(all="ignore"):
            trial = smoother.units(engine, nodes, spread_of_units(engine, 12))
        if not any(isinstance(quantity, Smoothed) for quantity in trial.values()):
            return Smoother(moves[:0])
    return smoother
