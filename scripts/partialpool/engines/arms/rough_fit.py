"""A normal approximation to the tabulated likelihoods, from which the engine takes coordinates.

A parabola fitted at one point can be far off, since a curve may be straight there and turn sharply
nearby. So each row gets the normal "site" that gives its effect the same posterior mean and
variance as its curve does, as in expectation propagation.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from partialpool.arrays import Floats
from partialpool.engines.approximation import Approximation, Working, approximate, cell_moments
from partialpool.engines.arms.rows import CurveRows
from partialpool.model.priors.grammar import Prior

_SWEEPS = 4
_GRID = np.linspace(-6, 6, 61)[:, None]  # in sds
_LEAST_SHARE = 0.01  # of a row's nominal precision, kept where its curve is straight or convex


def _posterior_moments(rows: CurveRows, mean: Floats, sd: float) -> tuple[Floats, Floats]:
    """Under a normal prior. The curve's own knots find the mass, and an even grid measures it."""
    knots = rows.curves.knots.effects[:, rows.curve] / rows.unit
    points = np.sort(np.vstack([knots, mean + sd * _GRID]), axis=0)
    for _ in range(2):
        heights = rows.log_kernel(points) - ((points - mean) / sd) ** 2 / 2
        weights = softmax(heights + np.log(np.gradient(points, axis=0).clip(1e-300)), axis=0)
        found = (weights * points).sum(axis=0)
        variance = (weights * (points - found) ** 2).sum(axis=0).clip(1e-24)
        points = found + np.sqrt(variance) * _GRID
    return found, variance


def _working(
    rows: CurveRows, precision: Floats, weighted: Floats, fixed: Floats, effects: Floats
) -> Working:
    """Of sites with these precisions, and these means times their precisions."""
    scores = weighted - precision * rows.linear(fixed)
    found, means, within = cell_moments(
        rows.group, len(effects), rows.design[:, 1:], precision, scores
    )
    return Working(found, np.zeros_like(found), means, within)


def _on_effects(rough: Approximation, unit: float) -> Approximation:
    working = rough.working
    factors = np.append(np.ones(len(rough.origin)), unit)  # the response is the last column
    working = replace(
        working,
        information=working.information / unit**2,
        rows=working.rows * factors,
        within=working.within * np.outer(factors, factors) / unit**2,
    )
    return replace(
        rough, origin=rough.origin * unit, working=working, variance=rough.variance * unit**2
    )


def rough_fit(
    rows: CurveRows, estimate: Floats, se: Floats, start: float, priors: list[Prior]
) -> Approximation:
    """The first sites are each row's estimate and se. `start` is in the rows' units."""
    nominal = rows.size * (rows.unit / se) ** 2
    precision, weighted = nominal, nominal * estimate / rows.unit
    origin: float | Floats = start
    for sweep in range(_SWEEPS + 1):
        rough = approximate(
            partial(_working, rows, precision, weighted),
            origin,
            rows.design[:, 1:],
            rows.in_units(priors),
            np.arange(len(rows.sets.lengths)),
            dispersed=False,
            regional=True,
        )
        # The fitted variance often collapses to 0, far below where its posterior lies.
        least = 1 / (1 + precision.sum() / np.sqrt(len(precision)))
        origin, rough = rough.origin, replace(rough, variance=rough.variance + least)
        if sweep < _SWEEPS:
            mean, spread = rows.linear(origin), rough.variance
            found, variance = _posterior_moments(rows, mean, np.sqrt(spread))
            floor = _LEAST_SHARE * np.minimum(nominal, 1 / spread)
            precision = rows.size * np.maximum(1 / variance - 1 / spread, floor)
            weighted = precision * found + rows.size * (found - mean) / spread
    return _on_effects(rough, rows.unit)
