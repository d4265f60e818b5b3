"""Compressing a quadrature rule: far fewer nodes that give the groups the same summaries.

Summarising the groups costs nodes × groups. A group's conditional distribution changes smoothly
from node to node, so a hundred nodes or so with new positive weights can reproduce the means of
many test functions: low powers of the coordinates, and the moments and tail areas of some groups.
Non-negative least squares finds such weights (Sommariva and Vianello 2015, "Compression of
multivariate discrete measures"). Groups that were not used in it then measure the error.
"""

from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, islice

import numpy as np
from scipy.special import ndtr, ndtri

from partialpool.arrays import Floats, Ints, blocks, map_blocks
from partialpool.engines.analytic.mixture import (
    UNSETTLED_KURTOSIS,
    has_fragile_moments,
    moments,
    quantiles,
)
from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.analytic.spread import spread_of_units, typical_nodes
from partialpool.engines.protocol import Engine
from partialpool.integrate.matching import matches
from partialpool.results import PROBABILITIES, Quadrature

_MOST_MATCHES = 8
_GOOD_MOMENTS, _GOOD_AREAS = 1e-4, 1e-3
_MANY_UNITS = 10_000  # so many pin the hyperparameters down, and each node costs much
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class CompressionInfo:
    """What compressing a rule added to its errors."""

    error: float = 0.0  # of means and sds, in posterior sds
    cdf_error: float = 0.0  # of tail areas

    @property
    def worst(self) -> float:
        return max(self.error, self.cdf_error)


def powers(rule: Quadrature, most: int = 10) -> Floats:
    deviations = rule.nodes - rule.weights @ rule.nodes
    standard = np.arcsinh(deviations / np.sqrt(rule.weights @ deviations**2) / 4)
    size = standard.shape[1]
    degree = min(most, {1: 10, 2: 7, 3: 5, 4: 4}.get(size, 2 if size <= 25 else 1))
    padded = np.vstack([np.ones(len(standard)), standard.T])
    choices = combinations_with_replacement(range(size + 1), degree)
    return np.array([padded[list(choice)].prod(axis=0) for choice in choices])


def _unit_features(engine: Engine, rule: Quadrature, units: Ints, cores: int) -> Floats:
    """By feature, quantity and node: two moments in posterior sds, then some tail areas."""
    smoother = smoother_for(engine, rule)
    # Near the quantiles that will be reported, and different for each unit: equal units would
    # otherwise pass the held-out test for free.
    jitter = 0.7 * ((np.arange(len(units)) * _GOLDEN) % 1 - 0.5)
    areas_at, rough = ndtr(ndtri(PROBABILITIES) + jitter[:, None]), {}
    for name, quantity in engine.conditional(typical_nodes(rule, 32), units).items():
        found = moments(np.full(32, 1 / 32), quantity)
        rough[name] = found, quantiles(np.full(32, 1 / 32), quantity, found, areas_at).T
    columns = np.arange(len(units))

    def at_nodes(block: slice) -> Floats:
        features = []
        for name, quantity in smoother.units(engine, rule.nodes[block], units).items():
            found, points = rough[name]
            shift = (quantity.mean - found.mean) / found.sd
            areas = [quantity.cdf(x, columns) for x in points]
            features.append([shift, shift**2 + quantity.variance / found.sd**2, *areas])
        return np.concatenate(features, axis=2)

    parts = map_blocks(at_nodes, blocks(len(rule.weights), len(units) * engine.width), cores)
    joined: Floats = np.concatenate(parts, axis=1).transpose(0, 2, 1)
    return np.nan_to_num(joined, posinf=0, neginf=0)


def compress(
    engine: Engine, rule: Quadrature, cores: int = 1
) -> tuple[Quadrature, CompressionInfo]:
    units = spread_of_units(engine, 24 // len(engine.model.estimands))
    with np.errstate(all="ignore"):
        features = _unit_features(engine, rule, units, cores).clip(-1e70, 1e70)
    squares = features[1]
    unsettled = squares**2 @ rule.weights > UNSETTLED_KURTOSIS * (squares @ rule.weights) ** 2
    fragile = np.repeat(
        [has_fragile_moments(engine, term) for term in engine.model.estimands], len(units)
    )
    features[:2, unsettled & fragile] = 0
    held_out = np.tile(np.arange(len(units)) % 4 == 3, len(engine.model.estimands))
    fitted = features[:, ~held_out].reshape(-1, len(rule.weights))
    if len(units) == len(engine.units):  # no unit is left for their moments to stand for
        fitted = np.vstack([fitted, *features[:2, held_out]])
    exact = features @ rule.weights
    variance = (exact[1] - exact[0] ** 2).clip(1e-300)

    def assess(total: Floats) -> tuple[Quadrature, CompressionInfo]:
        chosen = np.flatnonzero(total)
        weights = total[chosen] / total.sum()
        errors = np.abs(features[..., chosen] @ weights - exact)
        error = max((errors[0] / np.sqrt(variance)).max(), (errors[1] / variance / 2).max())
        return Quadrature(rule.nodes[chosen], weights), CompressionInfo(
            float(error), float(errors[2:].max())
        )

    for degree in (2, 3) if len(engine.unit_kinds[0]) >= _MANY_UNITS else ():
        tiny = assess(next(matches(rule.weights, powers(rule, degree))))
        if tiny[1].worst < _GOOD_MOMENTS:
            return tiny
    # Separate matches err in separate ways on the other units, so their average does better.
    separate = matches(rule.weights, np.vstack([powers(rule), fitted]))
    tried = []
    for total in islice(accumulate(separate), _MOST_MATCHES):
        tried.append(assess(total))
        if tried[-1][1].error < _GOOD_MOMENTS and tried[-1][1].cdf_error < _GOOD_AREAS:
            break
    return min(tried, key=lambda attempt: attempt[1].worst)
