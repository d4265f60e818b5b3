"""As many nodes for a formula's scales as can be afforded."""

from math import comb

import numpy as np

from partialpool.compare.small_rules import affordable_degree, small_rule
from partialpool.results import Quadrature

_FEWEST_RANDOM = 400  # with fewer nodes, a rule that has the right moments does better


def _resampled(rule: Quadrature, count: int, rng: np.random.Generator) -> Quadrature:
    """Systematic resampling, in the order of the first coordinate."""
    order = rule.nodes[:, 0].argsort(kind="stable")
    places = np.searchsorted(
        rule.weights[order].cumsum(), (np.arange(count) + rng.random()) / count
    )
    chosen, copies = np.unique(order[places.clip(0, len(order) - 1)], return_counts=True)
    return Quadrature(rule.nodes[chosen], copies / count)


def affordable_rule(rule: Quadrature, most: float, rng: np.random.Generator) -> Quadrature:
    """It has at least the nodes that give the coordinates their means."""
    nodes, kind = np.unique(rule.nodes, axis=0, return_inverse=True)
    weights = np.bincount(kind.ravel(), rule.weights)
    kept, size = weights > 1e-12, nodes.shape[1]
    rule = Quadrature(nodes[kept], weights[kept] / weights[kept].sum())
    if len(rule.weights) <= max(most, 1):
        return rule
    if most >= _FEWEST_RANDOM:
        return _resampled(rule, int(most), rng)
    degrees = [n for n in range(2, affordable_degree(size) + 1) if comb(size + n, n) <= most]
    degree = max(degrees, default=1)
    return small_rule(rule, degree, max(degree, 2), rng)
