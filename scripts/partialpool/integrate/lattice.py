"""The trapezoid rule on a whitened lattice that grows until the density has fallen away."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import sici

from partialpool.arrays import Bools, Floats, Ints, distinct_rows
from partialpool.integrate.conditionals import LINKS, Point
from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.modes import Mode
from partialpool.results import Quadrature

_STRETCH = 3.0  # z = 3 sinh(t/3): even steps in the bulk, geometric ones in heavy tails
_FARTHEST = 150.0  # from the mode, on the coordinates; squares of scales overflow soon after
_LIGHT_LINE = 1e-8  # the most that all such lines may weigh together
_BITS = 15  # for each of up to four indices, packed into one integer


class TooManyNodesError(Exception):
    pass


def _stretched(t: Floats) -> Floats:
    return _STRETCH * np.sinh(t / _STRETCH)


def _unstretched(z: Floats) -> Floats:
    return _STRETCH * np.arcsinh(z / _STRETCH)


def _share_below(offset: Floats) -> Floats:
    """The share of a node's weight that lies less than `offset` steps past it.

    The density between nodes is taken as a sum of sinc functions, whose integral is
    ½ + Si(π offset)/π (Stenger 1993, Numerical Methods Based on Sinc and Analytic Functions).
    """
    return np.asarray(0.5 + sici(np.pi * offset)[0] / np.pi)


@dataclass(frozen=True)
class Frame:
    centre: Floats
    factor: Floats  # lower triangular
    steps: Floats

    def nodes(self, indices: Ints | Floats) -> Floats:
        return np.asarray(self.centre + _stretched(indices * self.steps) @ self.factor.T)

    def log_volume(self, indices: Ints | Floats) -> Floats:
        cell = np.log(self.steps * np.diag(self.factor)).sum()
        return np.asarray(np.log(np.cosh(indices * self.steps / _STRETCH)).sum(axis=1) + cell)

    def nearest(self, position: Floats) -> Ints:
        z = np.linalg.solve(self.factor, position - self.centre).astype(np.float64)
        return np.rint(_unstretched(z) / self.steps).astype(np.int64)


@dataclass(frozen=True)
class Lattice:
    frame: Frame
    indices: Ints
    log_weights: Floats
    on_edge: Bools  # nodes from which it did not grow

    @cached_property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    @cached_property
    def rule(self) -> Quadrature:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return Quadrature(self.frame.nodes(self.indices), weights / weights.sum(), self.on_edge)

    @property
    def edge_mass(self) -> float:
        return float(self.rule.weights[self.on_edge].sum())

    def _lines(self, axis: int) -> tuple[Ints, Ints]:
        """For each node, its line along this axis and its place on it, with two places spare."""
        others = np.delete(self.indices, axis, axis=1)
        line = distinct_rows(np.zeros(len(others)), *others.T)[1]
        return line, self.indices[:, axis] - self.indices[:, axis].min() + 2

    def _laid_out(self, axis: int, values: Floats, fill: float) -> Floats:
        line, place = self._all_lines[axis]
        table = np.full((line.max() + 1, place.max() + 3), fill, dtype=np.float64)
        table[line, place] = values
        return table

    @cached_property
    def _all_lines(self) -> list[tuple[Ints, Ints]]:
        return [self._lines(axis) for axis in range(self.indices.shape[1])]

    def cdf_of(self, quantity: Point) -> Callable[[Floats], Floats]:
        """The distribution function of a quantity that the node fixes.

        Cumulative weights would be good only to 1e-2. Each line of nodes is instead integrated,
        as a sum of sinc functions, up to the point where the quantity crosses the value asked.
        """
        link = LINKS[quantity.support][0]
        with np.errstate(divide="ignore"):
            linked = link(quantity.mean[:, 0]).clip(-1e300, 1e300)

        def variation(axis: int) -> float:
            change = np.abs(np.diff(self._laid_out(axis, linked, np.nan))).clip(0, 1e3)
            return float(np.nansum(change * self._laid_out(axis, self.rule.weights, 0)[:, 1:]))

        axis = max(range(self.indices.shape[1]), key=variation)
        values = self._laid_out(axis, linked, np.nan)
        weights = self._laid_out(axis, self.rule.weights, 0)
        places = np.arange(values.shape[1])
        first, step = self.indices[:, axis].min() - 2, self.frame.steps[axis]
        z = _stretched((places + first) * step)
        # A line with next to no weight is not worth its sinc functions.
        is_heavy = (weights.sum(axis=1) > _LIGHT_LINE / len(weights))[:, None]

        def cdf(x: Floats) -> Floats:
            with np.errstate(divide="ignore"):
                gaps = values - link(x)[:, None, None]
            signs = np.sign(gaps + 1e-300)
            which, line, left = np.nonzero((signs[..., :-1] * signs[..., 1:] < 0) & is_heavy)
            window = left[:, None] + np.arange(-1, 3)
            root = _crossing(z[window], gaps[which[:, None], line[:, None], window])
            smooth = _share_below((_unstretched(root) / step - first)[:, None] - places)
            correction = (weights[line] * (smooth - (places <= left[:, None]))).sum(axis=1)
            correction *= -signs[which, line, left]
            below = (gaps < 0).reshape(len(x), -1) @ weights.ravel()
            return np.asarray(below + np.bincount(which, correction, len(x)))

        return cdf

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws: by the inverse CDF in one dimension, else from smoothed weights."""
        weights, size = self.rule.weights, self.indices.shape[1]
        if size == 1:
            fine = np.arange(self.indices.min(), self.indices.max(), 1 / 32)
            cdf = np.maximum.accumulate(_share_below(fine[:, None] - self.indices[:, 0]) @ weights)
            return self.frame.nodes(np.interp(rng.uniform(size=count), cdf, fine)[:, None])
        # A triangular jitter adds 1/6 of a squared step of variance, so take that off first.
        for axis, (line, place) in enumerate(self._all_lines):
            table = self._laid_out(axis, weights, 0)
            weights = weights - (table[line, place - 1] - 2 * weights + table[line, place + 1]) / 12
        weights = weights.clip(0)
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        return self.frame.nodes(self.indices[chosen] + rng.triangular(-1, 0, 1, (count, size)))


def _crossing(z: Floats, gaps: Floats) -> Floats:
    """The root, between the middle two of each four points, of the cubic through them."""
    with np.errstate(all="ignore"):
        slopes = np.diff(gaps) / np.diff(z)
        bends = np.diff(slopes) / (z[:, 2:] - z[:, :-2])
        twist = np.diff(bends)[:, 0] / (z[:, 3] - z[:, 0])
        root = straight = z[:, 1] - gaps[:, 1] / slopes[:, 1]
        for _ in range(4):
            bend = bends[:, 0] + twist * (root - z[:, 0])
            root = straight - bend * (root - z[:, 1]) * (root - z[:, 2]) / slopes[:, 1]
        return np.asarray(np.where((root >= z[:, 1]) & (root <= z[:, 2]), root, straight))


def grow(
    density: LogDensity, frame: Frame, modes: list[Mode], tilts: Floats, drop: float, most: int
) -> Lattice:
    """Add neighbouring nodes around each mode until their log weight is `drop` below the peak's.

    A moment's integrand falls more slowly than the density. So each log weight is first raised by
    `tilts` times the node's distance from the centre, which makes the lattice reach far enough.
    """
    size = len(frame.centre)
    radix = 1 << (_BITS * np.arange(size))
    neighbours = np.concatenate([radix, -radix])
    middle = 1 << (_BITS - 1)
    front = np.unique([(frame.nearest(mode.position) + middle) @ radix for mode in modes])
    seen, top = front, -np.inf
    parts = []
    while len(front):
        if len(seen) > most:
            raise TooManyNodesError
        indices = (front[:, None] // radix) % (1 << _BITS) - middle
        nodes = frame.nodes(indices)
        log_weights = density(nodes) + frame.log_volume(indices)
        top = max(top, log_weights.max())
        away = nodes - frame.centre
        tilted = log_weights + np.maximum(-away * tilts[0], away * tilts[1]).max(axis=1)
        growing = (tilted > top - drop) & (np.abs(away).max(axis=1) < _FARTHEST)
        growing &= np.abs(indices).max(axis=1) < middle - 1
        parts.append((indices, log_weights, ~growing))
        front = np.sort(front[growing, None] + neighbours, axis=None)  # np.unique hashes, slowly
        front = front[np.diff(front, prepend=-1) != 0]
        front = front[seen[np.searchsorted(seen, front).clip(max=len(seen) - 1)] != front]
        seen = np.sort(np.concatenate([seen, front]), kind="stable")
    indices, log_weights, on_edge = (np.concatenate(part) for part in zip(*parts, strict=True))
    kept = log_weights > top - 600
    return Lattice(frame, indices[kept], log_weights[kept], on_edge[kept])
