"""The analytic route's summaries of the hyperparameters."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from partialpool.arrays import Floats
from partialpool.engines.analytic.integration import (
    Integration,
    settled_moments,
)
from partialpool.engines.analytic.mixture import moments, quantiles
from partialpool.integrate.conditionals import LINKS, Conditional, Point
from partialpool.integrate.quantiles import invert
from partialpool.results import PROBABILITIES


def _linked(support: str, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return LINKS[support][0](values)


def _point_quantiles(integration: Integration, quantity: Point) -> Floats:
    """The quantiles of a hyperparameter that the node fixes."""
    weights, cdf = integration.rule.weights, integration.cdf_of(quantity)
    linked = np.nan_to_num(_linked(quantity.support, quantity.mean[:, 0]), posinf=40, neginf=-745)
    order = linked.argsort()
    start = np.interp(PROBABILITIES, weights[order].cumsum() - weights[order] / 2, linked[order])
    scale = np.gradient(start, ndtri(PROBABILITIES)).clip((start[-1] - start[0]) / 20 + 1e-14)
    return invert(lambda x, _: cdf(x), PROBABILITIES, start, scale, quantity.support)


def summarise_population(
    given: Callable[[Floats], dict[str, Conditional]], integration: Integration
) -> tuple[Floats, float]:
    """A row of summaries and kurtosis for each quantity, and the largest error of a CDF."""
    rule, rows, cdf_error = integration.rule, [], 0.0
    with np.errstate(all="ignore"):
        checks = quantities = given(rule.nodes)
        if integration.check_rule is not rule:
            checks = given(integration.check_rule.nodes)
    for name, quantity in quantities.items():
        found = moments(rule.weights, quantity)
        if isinstance(quantity, Point):
            percentiles = _point_quantiles(integration, quantity)
            check = Point(checks[name].mean, quantity.support)
            # A quantile that rounds to a bound has no CDF to compare.
            distinct = np.isfinite(_linked(quantity.support, percentiles * (1 + 1e-12)))
            if distinct.any():
                error = integration.cdf_error(check, percentiles[distinct], PROBABILITIES[distinct])
                cdf_error = max(cdf_error, error)
        else:
            percentiles = quantiles(rule.weights, quantity, found)[0]
        rows.append([*settled_moments(rule, quantity, found), *percentiles, found.kurtosis[0]])
    return np.array(rows), cdf_error
