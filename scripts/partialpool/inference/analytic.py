"""The analytic route: the posterior by integration, with no Markov chain."""

from contextlib import suppress

import numpy as np
from scipy.special import ndtri

from partialpool.arrays import Floats, blocks
from partialpool.families.conditionals import LINKS, Conditional, Point
from partialpool.families.protocol import Family
from partialpool.inference import importance, quadrature
from partialpool.inference.evaluation import log_density_of
from partialpool.inference.lattice import TooManyNodesError
from partialpool.inference.mixture import blank_unsettled, has_fragile_moments, moments, quantiles
from partialpool.inference.modes import Mode, find_modes
from partialpool.inference.quantiles import invert
from partialpool.inference.results import PROBABILITIES, Rule, Solution, Tables
from partialpool.inference.smoothing import smoother_for
from partialpool.inference.tabulation import groups_table, population_table
from partialpool.inference.tails import Tails, probe_tails, require_falling
from partialpool.inference.thinning import thin

Integration = quadrature.Quadrature | importance.ImportanceSample

DRAWS = 10_000
_MOST_BEFORE_SAMPLING, _SAMPLING_DOES_BETTER = 80_000, 0.003
_EDGE_SHARE = 2e-3
_INNER_CDF_ERROR = 5e-4  # allowed for interpolating the CDF of a numerically integrated effect
_THIN_ABOVE = 60_000  # nodes × units × numbers for each
_WHOLE_RULE_UP_TO = 3_000_000  # past this, a thinned rule's error is reported instead of removed
_AFFORDABLE = 4e9  # nodes × terms of the density: some seconds' work
_LATTICE_NODES = {1: 100, 2: 2_000, 3: 10_000, 4: 60_000}  # typically, over all refinements


def _hyperparameters(family: Family, nodes: Floats) -> dict[str, Conditional]:
    with np.errstate(all="ignore"):
        return family.hyperparameters(nodes)


def _settled_moments(rule: Rule, quantity: Conditional) -> tuple[float, float]:
    """The mean and sd, or NaN for one whose integrand is still large at the lattice's edge.

    That shows a tail that no ray follows, such as a rate's when its shape is merely small.
    """
    found = moments(rule.weights, quantity)
    mean, sd = float(found.mean[0]), float(found.sd[0])
    if rule.edge is None:
        return mean, sd
    with np.errstate(all="ignore"):
        size = np.hypot(
            quantity.mean - quantity.mean[rule.weights.argmax()], quantity.variance**0.5
        )
        terms = rule.weights[:, None] * size ** [1, 2]
        shares = terms[rule.edge].sum(axis=0) / terms.sum(axis=0)
    settled = shares < max(_EDGE_SHARE, 100 * rule.weights[rule.edge].sum())
    return mean if settled[0] else np.nan, sd if settled.all() else np.nan


def integrate_posterior(
    family: Family, rng: np.random.Generator, wanted: float | None = None
) -> tuple[Integration, Mode, Tails, Floats]:
    """Also returns a row per hyperparameter: 1 where its mean and sd exist, and NaN where not."""
    density = log_density_of(family)
    modes = find_modes(density, family.coordinates)
    tails = probe_tails(density, family.coordinates, modes[0])
    require_falling(family, tails)
    at_tails = _hyperparameters(family, tails.nodes)
    growths = np.hstack([tails.growth(at_tails[name]) for name in family.population])
    exists = np.where(np.column_stack([tails.has_moment(growths, k) for k in (1, 2)]), 1, np.nan)
    exists[np.isnan(exists[:, 0])] = np.nan

    def watch(rule: Rule) -> tuple[Floats, Floats]:
        found = [_settled_moments(rule, q) for q in _hyperparameters(family, rule.nodes).values()]
        means, sds = (np.array(found) * exists).T
        return means, sds

    size = len(family.coordinates)
    costly = size > 2 and family.cost * _LATTICE_NODES.get(size, 0) > _AFFORDABLE
    # Standardised locations suit importance sampling, so there a stubborn lattice gives way to it.
    may_sample = size > 2 and any(coordinate.is_location for coordinate in family.coordinates)
    found: list[Integration] = []
    if size <= 4 and not costly:
        most = _MOST_BEFORE_SAMPLING if may_sample else quadrature.MOST_NODES
        with suppress(TooManyNodesError):
            found.append(
                quadrature.integrate(density, modes, tails.tilts(growths), watch, wanted, most)
            )
    if not found or (may_sample and found[0].error > max(wanted or 0, _SAMPLING_DOES_BETTER)):
        most = int(np.clip(_AFFORDABLE / 4 / family.cost, 2048, 65_536))
        found.append(importance.integrate(density, modes[0], most, rng, wanted))
    integration = min(found, key=lambda candidate: candidate.error)
    return integration, modes[0], tails, exists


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


def _population(family: Family, integration: Integration) -> tuple[Floats, float]:
    """A row of summaries and kurtosis per hyperparameter, and the largest error of a CDF."""
    rule, rows, cdf_error = integration.rule, [], 0.0
    checks = _hyperparameters(family, integration.check_rule.nodes)
    for name, quantity in _hyperparameters(family, rule.nodes).items():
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
        rows.append([*_settled_moments(rule, quantity), *percentiles, found.kurtosis[0]])
    return np.array(rows), cdf_error


def summarise_units(family: Family, rule: Rule, tails: Tails | None = None) -> dict[str, Floats]:
    """For each term, a row per unit: the summary columns, then the kurtosis."""
    first, kind = family.unit_kinds
    smoother = smoother_for(family, rule)
    rows = {term.name: np.empty((len(first), 8)) for term in family.terms}
    for block in blocks(len(first), len(rule.weights) * family.width):
        with np.errstate(all="ignore"):
            for name, quantity in smoother.units(family, rule.nodes, first[block]).items():
                found = moments(rule.weights, quantity)
                percentiles = quantiles(rule.weights, quantity, found)
                rows[name][block] = np.column_stack(
                    [found.mean, found.sd, percentiles, found.kurtosis]
                )
            if tails is not None and len(tails.rays):
                for name, quantity in family.conditional(tails.nodes, first[block]).items():
                    growth = tails.growth(quantity)
                    rows[name][block][~tails.has_moment(growth, 1), :2] = np.nan
                    rows[name][block][~tails.has_moment(growth, 2), 1] = np.nan
    for term in family.terms:
        if has_fragile_moments(family, term):
            blank_unsettled(rows[term.name])
    return {name: values[kind] for name, values in rows.items()}


def rule_for_units(
    family: Family, integration: Integration, wanted: float | None = None
) -> tuple[Rule, float, float]:
    """The cheapest rule that serves the units, and what it adds to the two kinds of error."""
    # Integrated effects are dear, and the error that is reported is the coarser rule's anyway.
    dear = family.latent_count and integration.error < 2 * _INNER_CDF_ERROR
    rule = integration.check_rule if dear else integration.cheaper_rule
    count = len(family.unit_kinds[0]) * len(family.terms)
    work = count * len(rule.weights) * family.width
    if count < 8 or len(rule.weights) < 60 or work < _THIN_ABOVE:
        return rule, 0.0, 0.0
    thinned, error, cdf_error = thin(family, rule)
    wanted = wanted or quadrature.tolerance(rule.nodes.shape[1])
    if (error > wanted or cdf_error > max(wanted, 2e-5)) and work < _WHOLE_RULE_UP_TO:
        return rule, 0.0, 0.0
    return thinned, error, cdf_error


def solve(family: Family, seed: int, wanted: float | None = None) -> Solution:
    """`wanted` relaxes the error sought, in posterior sds, for studies that solve many fits."""
    rng = np.random.default_rng([seed, *b"analytic"])
    integration, mode, tails, exists = integrate_posterior(family, rng, wanted)
    population, cdf_error = _population(family, integration)
    population[:, :2] *= exists
    group_rule, thinning_error, thinning_cdf_error = rule_for_units(family, integration, wanted)
    # A unit's moment counts as missing only through a tail that the arithmetic could ever reach.
    reachable = tails.select(np.isfinite(tails.slopes) & (tails.depths < 200))
    units = summarise_units(family, group_rule, reachable)
    draws = integration.draw(DRAWS, rng)
    with np.errstate(all="ignore"):
        inner_error = float(np.std(family.density_error(draws[:16])))
    cdf_error = max(cdf_error, thinning_cdf_error, _INNER_CDF_ERROR * bool(family.latent_count))
    tables = Tables(
        population_table(family.population, population[:, :-1]),
        groups_table(family, {name: rows[:, :-1] for name, rows in units.items()}),
    )
    kurtosis = {
        "population": population[:, -1],
        "groups": np.concatenate([rows[:, -1] for rows in units.values()]),
    }
    accuracy = integration.accuracy(max(thinning_error, inner_error), cdf_error)
    return Solution(tables, integration.rule, group_rule, mode.position, draws, accuracy, kurtosis)
