"""Conditionals that rest on an effect's numerically integrated posterior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partialpool.arrays import Bools, Floats, Ints
from partialpool.integrate.conditionals import LINKS, Beta, Gamma
from partialpool.integrate.effect_integral import EffectGrid

_HERMITE = ((-np.sqrt(3), 1 / 6), (0.0, 2 / 3), (np.sqrt(3), 1 / 6))
_NARROW = 0.5  # in steps of the inner rule
_WIDE = 5.0  # in sds of the effect


def _below(grid: EffectGrid, values: Floats, cells: Ints, x: Floats) -> Floats:
    """P(value ≤ x) for values that increase along the grid; `cells` index (K, M) flattened."""
    rule, count = grid.rule, values.shape[2]
    flat, first = values.ravel(), cells * count
    left = first.copy()
    for bit in reversed(range((count - 2).bit_length())):
        further = np.minimum(left + (1 << bit), first + count - 2)
        left = np.where(flat[further] <= x, further, left)
    share = (x - flat[left]) / (flat[left + 1] - flat[left])
    z = rule.z[left - first] + np.nan_to_num(share).clip(-1, 2) * np.diff(rule.z)[left - first]
    table, length = grid.cumulative.ravel(), grid.cumulative.shape[2]
    place = rule.place(z)
    knot = place.clip(1, length - 3).astype(np.int64)
    s, at = place - knot, cells * length + knot
    cubic = (s + 1) * (s - 2) / 2 * (table[at] * (s - 1) - table[at + 1] * s)
    cubic += s * (s - 1) / 6 * (table[at + 2] * (s + 1) - table[at - 1] * (s - 2))
    return np.asarray(np.where(place <= 0, 0, np.where(place >= length - 1, 1, cubic)))


class _OverGrid:
    """Moments of a quantity whose mean and variance at each point of the grid are known."""

    grid: EffectGrid

    def _at_points(self) -> tuple[Floats, Floats | float, Floats | float]:
        raise NotImplementedError

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        means, within, kurtosis = self._at_points()
        mean = np.einsum("kmq,kmq->km", self.grid.weights, means)
        between = (means - mean[..., None]) ** 2
        variance = np.einsum("kmq,kmq->km", self.grid.weights, between + within)
        fourth = between * (between + 6 * within) + kurtosis * within**2
        fourth = np.einsum("kmq,kmq->km", self.grid.weights, fourth)
        return mean, variance, np.nan_to_num(fourth / variance**2, nan=3)

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def variance(self) -> Floats:
        return self._moments[1]

    @property
    def kurtosis(self) -> Floats:
        return self._moments[2]

    def _cells(self, columns: Ints) -> Ints:
        nodes, count, _ = self.grid.weights.shape
        return np.asarray(np.arange(nodes)[:, None] * count + columns)


@dataclass(frozen=True)
class Gridded(_OverGrid):
    """An increasing function of the effect."""

    grid: EffectGrid
    linked: Floats  # its values at the grid's points, on the link scale
    support: str

    def _at_points(self) -> tuple[Floats, float, float]:
        return LINKS[self.support][1](self.linked), 0.0, 0.0

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        return _below(self.grid, self.linked, self._cells(columns), LINKS[self.support][0](x))


@dataclass(frozen=True)
class GriddedComponents:
    """A `Gridded` quantity at each point of an outer grid. Its columns run point after point."""

    grid: EffectGrid
    linked: Floats
    support: str
    points: int
    chosen: Ints | None = None  # some of the (node, column) cells, flattened

    @cached_property
    def _flat(self) -> Gridded:
        return Gridded(self.grid, self.linked, self.support)

    def _by_point(self, values: Floats) -> Floats:
        return values.reshape(len(values), -1, self.points)

    @property
    def mean(self) -> Floats:
        return self._by_point(self._flat.mean)

    @property
    def variance(self) -> Floats:
        return self._by_point(self._flat.variance)

    @property
    def kurtosis(self) -> Floats:
        return self._by_point(self._flat.kurtosis)

    def link_cumulants(self) -> tuple[Floats, Floats, Floats]:
        mean = np.einsum("kmq,kmq->km", self.grid.weights, self.linked)
        gaps = self.linked - mean[..., None]
        weighted = self.grid.weights * gaps * gaps
        third = np.einsum("kmq,kmq->km", weighted, gaps)
        return self._by_point(mean), self._by_point(weighted.sum(axis=2)), self._by_point(third)

    def take(self, where: tuple[Ints, Ints, Ints]) -> GriddedComponents:
        node, column, point = where
        return replace(self, chosen=node * self.linked.shape[1] + column * self.points + point)

    def cdf_at(self, x: Floats) -> Floats:
        assert self.chosen is not None
        return _below(self.grid, self.linked, self.chosen, LINKS[self.support][0](x))


@dataclass(frozen=True)
class Compound(_OverGrid):
    """A quantity with a known distribution given the effect: a mixture over the grid.

    Its CDF is the weighted sum of the components' CDFs, with two exceptions:

    - Components narrower than the grid's step would sum to a staircase. The two integrals are then
      swapped: the effect's smooth CDF is averaged over three points of a component's noise.
    - Components far wider than the whole grid hardly change along it, so a parabola through three
      of them gives the sum at less cost.
    """

    grid: EffectGrid
    components: Beta | Gamma | GriddedComponents  # (K, M, points)

    @property
    def support(self) -> str:
        return self.components.support

    def _at_points(self) -> tuple[Floats, Floats, Floats]:
        return self.components.mean, self.components.variance, self.components.kurtosis

    @cached_property
    def _cumulants(self) -> tuple[Floats, Floats, Floats]:
        return self.components.link_cumulants()

    @cached_property
    def _summed_weights(self) -> Floats:
        z, (mean, variance, _) = self.grid.rule.z, self._cumulants
        three = np.abs(z[:, None] - [noise for noise, _ in _HERMITE]).argmin(axis=0)
        to_three = np.zeros((len(z), len(z)))
        to_three[:, three] = np.vander(z, 3) @ np.linalg.inv(np.vander(z[three], 3))
        low, middle, high = three
        reach = (mean[..., high] - mean[..., low]) / (z[high] - z[low])
        # A small shape's far tail moves by more than its cumulants say.
        wide = (variance[..., middle] > (_WIDE * reach) ** 2) & (variance[..., middle] < 0.5)
        return np.where(wide[..., None], self.grid.weights @ to_three, self.grid.weights)

    @cached_property
    def _narrow(self) -> tuple[Bools, list[Floats]]:
        """Which cells are narrow, and the components' link values at three points of noise."""
        mean, variance, third = self._cumulants
        sd, middle = np.sqrt(variance), self.grid.rule.half
        step = (mean[..., middle + 1] - mean[..., middle - 1]) / 2
        narrow = (sd[..., middle] < _NARROW * step) & (sd[..., middle] < 0.5)
        if not narrow.any():
            return narrow.ravel(), []
        sd = np.minimum(sd, 1)
        skew = np.clip(third / variance, -1, 1) / 6
        values = [mean + sd * noise + skew * (noise**2 - 1) for noise, _ in _HERMITE]
        return narrow.ravel(), [np.maximum.accumulate(v, axis=2) for v in values]

    def cdf(self, x: Floats, columns: Ints) -> Floats:
        cells = self._cells(columns)
        x = np.broadcast_to(x, cells.shape)
        is_narrow, values = self._narrow
        narrow, found = is_narrow[cells], np.zeros(cells.shape)
        if narrow.any():
            linked = LINKS[self.support][0](x[narrow])
            for shifted, (_, weight) in zip(values, _HERMITE, strict=True):
                found[narrow] += weight * _below(self.grid, shifted, cells[narrow], linked)
        node, column = np.divmod(cells[~narrow], self.grid.weights.shape[1])
        weights = self._summed_weights[node, column]
        cell, point = np.nonzero(np.abs(weights) > 1e-6)
        areas = self.components.take((node[cell], column[cell], point)).cdf_at(x[~narrow][cell])
        found[~narrow] = np.bincount(cell, weights[cell, point] * areas, len(weights))
        return found
