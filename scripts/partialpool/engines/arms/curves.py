"""A smooth function of each row's effect, tabulated once as a cubic spline.

Knots are evenly spaced in asinh((effect − centre) / scale) + asinh(effect / bend). So they reach
far, yet are dense where the row's own data put its effect, and around no effect, where an arm with
no events makes the curve turn sharply. Past the ends, a curve is a straight line.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_banded

from partialpool.arrays import Floats, Ints

_PIECES = 160


@dataclass(frozen=True)
class Knots:
    """Arrays run over the rows."""

    centre: Floats
    scale: Floats
    bend: Floats
    reach: float  # the knots run from −reach to reach

    def _stretched(self, effects: Floats, rows: Ints | slice = slice(None)) -> Floats:
        found: Floats = np.arcsinh((effects - self.centre[rows]) / self.scale[rows])
        found += np.arcsinh(effects / self.bend[rows])
        return found

    @cached_property
    def first_and_step(self) -> Floats:
        first, last = self._stretched(np.array([[-self.reach], [self.reach]]))
        return np.array([first, (last - first) / _PIECES])

    def place(self, effects: Floats, rows: Ints) -> Floats:
        """Among the knots, which are at 0, 1, 2, …"""
        first, step = self.first_and_step[:, rows]
        return np.asarray((self._stretched(effects, rows) - first) / step)

    @cached_property
    def effects(self) -> Floats:
        """At the knots, with shape (knots, rows). They are found by bisection."""
        wanted, rows = np.arange(_PIECES + 1.0)[:, None], np.arange(len(self.centre))
        found, step = np.zeros((len(wanted), len(rows))), self.reach
        for _ in range(52):
            step /= 2
            found += np.where(self.place(found, rows) < wanted, step, -step)
        return found


def _cubics(values: Floats) -> Floats:
    """The spline through values at 0, 1, 2, …, as each piece's coefficients from the constant up.

    Its second derivatives M solve M[k−1] + 4 M[k] + M[k+1] = 6 (y[k−1] − 2 y[k] + y[k+1]), and are
    constant over the two end pieces.
    """
    bands = np.array([1.0, 4.0, 1.0])[:, None].repeat(len(values) - 2, axis=1)
    bands[1, [0, -1]] = 5
    second = solve_banded((1, 1), bands, 6 * np.diff(values, 2, axis=0))
    second = np.vstack([second[0], second, second[-1]])
    linear = np.diff(values, axis=0) - (2 * second[:-1] + second[1:]) / 6
    return np.array([values[:-1], linear, second[:-1] / 2, np.diff(second, axis=0) / 6])


class Curves:
    """Log likelihoods, which never rise towards either end."""

    def __init__(self, knots: Knots, function: Callable[[Floats], Floats]) -> None:
        self.knots, values = knots, function(knots.effects)
        self.cubics = np.ascontiguousarray(_cubics(values).transpose(0, 2, 1))
        slopes = np.diff(values, axis=0) / np.diff(knots.effects, axis=0)
        self.end_slopes = np.array([slopes[0].clip(min=0), slopes[-1].clip(max=0)])

    def __call__(self, effects: Floats, rows: Ints) -> Floats:
        """`rows` run along the last axis of `effects`."""
        inside = effects.clip(-self.knots.reach, self.knots.reach)
        place = self.knots.place(inside, rows)
        with np.errstate(invalid="ignore"):  # an effect of NaN gives NaN, from any piece
            piece = place.astype(np.int64).clip(0, _PIECES - 1)
        place -= piece
        piece += rows * _PIECES
        found: Floats = self.cubics[3].take(piece)
        for coefficients in self.cubics[2::-1]:
            found *= place
            found += coefficients.take(piece)
        beyond = effects - inside
        if beyond.any():
            found += beyond * np.where(beyond < 0, *self.end_slopes[:, rows])
        return found

    def for_stan(self) -> dict[str, Any]:
        knots = self.knots
        return {
            "curve_pieces": _PIECES,
            "reach": knots.reach,
            "knots": np.vstack([knots.centre, knots.scale, knots.bend, knots.first_and_step]),
            "cubics": self.cubics.transpose(1, 2, 0),
            "end_slopes": self.end_slopes,
        }
