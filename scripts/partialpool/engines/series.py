"""The binomial or Poisson rows of large groups, summed once into polynomials.

With much data, no row's linear predictor moves far from its value at a rough fit. Write that move
as δ + d: δ is the same throughout a group, and d = x'b, where x has the row's predictors less their
mean in the group, and b is the move of the coefficients. The Taylor series of a row's log
likelihood is

    Σ_a Σ_k ℓ⁽ᵃ⁺ᵏ⁾ δᵃ dᵏ / (a! k!),

and its sums over the rows depend on no parameter. Kept are a ≤ 10 with k ≤ 2 for each group, and
a = 0 with k ≤ 4 for all groups together. What they leave out varies by about 0.001 over the
posterior. Rows that can move further are not summed, and the audit holds the result to all rows.
"""

from dataclasses import dataclass
from functools import cache
from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyval

from partialpool.arrays import Bools, Floats, Ints, blocks, sum_by
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.ragged import sets_of

FEWEST_ROWS = 5000  # fewer are quick enough one by one
_DEGREE = 10
_WIDEST_SHIFT, _WIDEST_MOVE = 0.3, 0.06  # the sds that the rows alone leave δ and d
_MOST_PREDICTORS = 40
# A polynomial runs wild far from its centre. Past this δ, and this many sds of b, where the
# posterior has nothing, the series is held at its last value less a steep penalty.
_SHIFT_REACH, _MOVE_REACH = 2.0, 8.0


def _cost_of_a_group(products: int) -> int:
    return 4 * _DEGREE + products // 4


@dataclass(frozen=True)
class Series:
    """`coefficients` have the shape (nodes, predictors). The matrices take them with a 1 added."""

    is_summed: Bools  # by row
    groups: Ints  # those that have summed rows, in order. Each keeps one row apart.
    centring: Floats  # δ is the sum of a group's effects, plus this times the coefficients
    whitening: Floats  # gives 1, and then b in units of its sd
    by_group: Floats  # by power of δ, group, and product of two of those
    shared: Floats  # the terms with k of 3 and 4, as a quadratic form in the products
    information: Floats  # on δ

    @property
    def cost(self) -> int:
        """In rows that would take as long."""
        return len(self.groups) * _cost_of_a_group(len(self.shared))

    @property
    def _move_reach(self) -> float:
        return float(np.sqrt(len(self.whitening) - 1) + _MOVE_REACH)

    def _move(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The products, and the square of b's length over its reach if that is more than 1."""
        move = coefficients @ self.whitening[:, :-1].T + self.whitening[:, -1]
        excess = np.maximum((move[:, 1:] ** 2).sum(axis=1) / self._move_reach**2, 1)
        move[:, 1:] /= np.sqrt(excess)[:, None]
        first, second = np.triu_indices(len(self.whitening))
        return move[:, first] * move[:, second], excess

    def of_all(self, coefficients: Floats) -> Floats:
        """The part of the log likelihood that belongs to no group."""
        products, excess = self._move(coefficients)
        found = (products @ self.shared * products).sum(axis=1)
        return np.asarray(found - self._move_reach**2 * (excess - 1) / 2)

    def of_groups(self, coefficients: Floats, levels: Floats, chosen: Ints | None = None) -> Floats:
        """The rest, where `levels` has the sums of effects, by node, point and group.
        `chosen` has some places in `groups`, in order."""
        own = slice(None) if chosen is None or len(chosen) == len(self.groups) else chosen
        centring = self.centring[own]
        shift = levels + (coefficients @ centring[:, :-1].T + centring[:, -1])[:, None]
        inside = shift.clip(-_SHIFT_REACH, _SHIFT_REACH)
        total = np.zeros_like(shift)
        for terms in (self._move(coefficients)[0] @ self.by_group[:, own].mT)[::-1]:
            total *= inside
            total += terms[:, None]
        return np.asarray(total - self.information[own] * np.abs(shift - inside))

    def for_stan(self) -> dict[str, Any]:
        found = {
            "groups": len(self.groups),
            "group": self.groups + 1,
            "rank": len(self.whitening) - 1,
            "terms": len(self.shared),
            "powers": len(self.by_group),
            "centring": self.centring,
            "whitening": self.whitening,
            "by_group": np.concatenate(self.by_group),
            "shared": self.shared,
            "information": self.information,
            "reach": [_SHIFT_REACH, self._move_reach],
        }
        return {f"series_{name}": value for name, value in found.items()}


NO_SERIES: dict[str, Any] = (
    {f"series_{name}": 0 for name in ("groups", "rank", "terms", "powers")}
    | {f"series_{name}": [] for name in ("group", "centring", "whitening", "by_group", "shared")}
    | {"series_information": [], "series_reach": [0, 0]}
)


@cache
def _cumulants(largest_mean: float) -> Floats:
    """From the second on, as columns of coefficients in the mean. Each is the derivative of the
    one before, times the variance."""
    found = [Polynomial([0, 1, -1 / largest_mean])]
    while len(found) <= _DEGREE:
        found.append(found[-1].deriv() * found[0])
    return np.column_stack([np.pad(own.coef, (0, _DEGREE + 3 - len(own))) for own in found])


def _derivatives(
    likelihood: CountLikelihood, outcome: Floats, size: Floats, linear: Floats
) -> Floats:
    """Of each row's log likelihood, from order 0."""
    mean = likelihood.mean(linear)
    cumulants = size * polyval(mean, _cumulants(likelihood.largest_mean))
    kernel = likelihood.log_kernel(outcome, size, linear)
    return np.vstack([kernel, outcome - size * mean, -cumulants])


def _sums(derivatives: Floats, whitened: Floats) -> tuple[Floats, Floats]:
    """Over some rows of one group: its part of `by_group`, and of `shared`."""
    x = np.pad(whitened, ((0, 0), (1, 0)))
    first, second = np.triu_indices(x.shape[1])
    # d and d², as multiples of the products.
    once = x[:, second] * (first == 0)
    twice = x[:, first] * x[:, second] * np.where(first == second, 1, 2)
    own = derivatives[1:-1] @ once + derivatives[2:] @ twice / 2
    own[:, 0] = derivatives[:-2].sum(axis=1)
    own /= [[factorial(power)] for power in range(_DEGREE + 1)]
    return own, (derivatives[3] / 6 * once.T + derivatives[4] / 24 * twice.T) @ twice


def sum_rows(
    likelihood: CountLikelihood,
    group: Ints,
    counts: tuple[Floats, Floats],
    predictors: Floats,
    offset: Floats,
    fit: tuple[Floats, Floats],
) -> Series | None:
    """Nothing, if that would save little. `counts` are the outcomes and the sizes, and `fit` has
    the coefficients and each group's sum of effects, near their posterior mode."""
    (outcome, size), (coefficients, levels), count = counts, fit, len(fit[1])
    if len(group) < FEWEST_ROWS or len(coefficients) > _MOST_PREDICTORS:
        return None
    linear = predictors @ coefficients + offset + levels[group]
    weights = likelihood.moments(linear, size)[1]
    information = sum_by(group, weights, count)
    means = sum_by(group, predictors * weights[:, None], count) / information[:, None].clip(1e-300)
    centred = predictors - means[group]
    # Directions that vary only between groups are all in δ.
    units = np.sqrt(weights @ predictors**2).clip(1e-150)
    values, vectors = np.linalg.eigh((centred.T * weights) @ centred / np.outer(units, units))
    values, vectors = values[values > 1e-14], vectors[:, values > 1e-14]
    whitened = centred @ (vectors / units[:, None] / np.sqrt(values))
    whitening = (vectors * units[:, None] * np.sqrt(values)).T

    terms = (len(values) + 1) * (len(values) + 2) // 2
    is_summed = (whitened**2).sum(axis=1) < _WIDEST_MOVE**2
    is_summed[np.unique(group, return_index=True)[1]] = False
    is_large = np.bincount(group, is_summed, count) > _cost_of_a_group(terms)
    is_summed &= (is_large & (information > _WIDEST_SHIFT**-2))[group]
    if is_summed.mean() < 0.5:
        return None
    rows = np.flatnonzero(is_summed)
    groups, place = np.unique(group[rows], return_inverse=True)
    by_group, shared = np.zeros((_DEGREE + 1, len(groups), terms)), np.zeros((terms, terms))
    sets = sets_of(place)
    for at, members in enumerate(np.split(rows[sets.items], sets.starts[1:])):
        for own in (members[block] for block in blocks(len(members), terms)):
            derivatives = _derivatives(likelihood, outcome[own], size[own], linear[own])
            of_group, of_all = _sums(derivatives, whitened[own])
            by_group[:, at] += of_group
            shared += of_all
    centring = np.column_stack([means, -levels - means @ coefficients])[groups]
    whitening = np.column_stack([whitening, -whitening @ coefficients])
    whitening = np.vstack([np.eye(len(coefficients) + 1)[-1], whitening])
    return Series(is_summed, groups, centring, whitening, by_group, shared, information[groups])
