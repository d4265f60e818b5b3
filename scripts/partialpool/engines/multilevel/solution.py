"""The analytic route of formulas: in closed form given the scales, or else by weighted draws."""

from functools import partial
from itertools import islice

import numpy as np

from partialpool.arrays import Floats, blocks, map_blocks
from partialpool.engines.analytic.compression import powers
from partialpool.engines.analytic.integration import Integration
from partialpool.engines.analytic.mixture import blank_unsettled, moments, quantiles
from partialpool.engines.analytic.population import summarise_population
from partialpool.engines.analytic.tails import Tails, probe_tails, require_falling
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.gaussian import GaussianFormula
from partialpool.engines.multilevel.integration import draw_weighted, integrate_scales
from partialpool.engines.multilevel.normal_summaries import given_nodes, population_names
from partialpool.engines.multilevel.tables import all_groups, summarise_groups
from partialpool.integrate.conditionals import Conditional, Normal, point
from partialpool.integrate.evaluation import in_blocks
from partialpool.integrate.matching import matches
from partialpool.integrate.quadrature import RefinedLattice
from partialpool.model.draws import State, stacked
from partialpool.results import (
    PROBABILITIES,
    SOLUTION_DRAWS,
    Accuracy,
    Quadrature,
    Solution,
    Tables,
)
from partialpool.tabulation import population_table

_DERIVED_DRAWS = 200_000
_SUPPORTS = {"rho": "correlation", "share": "probability"}
_TABLE_WORK, _TABLE_VALUES = 3e7, 1e6  # nodes × cost, and nodes × rows, that the tables may take
_TABLE_ERRORS = 0.003, 0.01  # the range of what is sought, which follows the scales' own error
_DEAR_TABLES = 10  # with fewer affordable nodes, the parts match only means and covariances


def _scales(engine: Multilevel, nodes: Floats) -> dict[str, Conditional]:
    """The rows of population.csv that a node fixes."""
    state = engine.scales.at(nodes).published
    state = {name: state[name] for name in engine.population if name in state}
    finite = {name: np.nan_to_num(values) for name, values in state.items()}
    return {
        name: point(values, _SUPPORTS.get(name.partition("[")[0], "positive"))
        for name, values in (state | engine.standard.shares(finite)).items()
    }


def _tails(engine: Multilevel) -> tuple[Tails, dict[str, Floats]]:
    """Also, for each scale: 1 where its mean and sd exist, and NaN where not."""
    tails = probe_tails(
        in_blocks(engine.log_density, engine.cost), engine.coordinates, engine.modes[0]
    )
    require_falling(engine, tails)
    with np.errstate(all="ignore"):
        given = _scales(engine, tails.nodes)
    exists = dict(zip(given, tails.moments_of(given.values()), strict=True))
    return tails, {name: own for name, own in exists.items() if given[name].support == "positive"}


def _population(engine: Multilevel, rows: dict[str, Floats]) -> Floats:
    return np.array([rows[name] for name in _population_names(engine, rows)])


def _population_names(engine: Multilevel, rows: dict[str, Floats]) -> tuple[str, ...]:
    return (*engine.population, *(name for name in rows if name not in engine.population))


def _solution(
    engine: Multilevel,
    population: dict[str, Floats],
    groups: Floats,
    integration: Integration,
    rule: Quadrature,
    accuracy: Accuracy,
    rng: np.random.Generator,
) -> Solution:
    rows = _population(engine, population)
    tables = Tables(
        population_table(_population_names(engine, population), rows[:, :-1]),
        all_groups(engine, groups),
    )
    kurtosis = {"population": rows[:, -1], "groups": groups[:, -1]}
    draws = integration.draw(SOLUTION_DRAWS, rng)
    return Solution(
        tables, integration.rule, rule, engine.modes[0].position, draws, accuracy, kurtosis
    )


def _summaries(weights: Floats, quantity: Normal, cores: int) -> Floats:
    def summarise(block: slice) -> Floats:
        part = Normal(quantity.mean[:, block], quantity.variance[:, block])
        found = moments(weights, part)
        rows = np.column_stack(
            [found.mean, found.sd, quantiles(weights, part, found), found.kurtosis]
        )
        is_fixed = found.sd < 1e-140  # as a typical slope is, if no shared term has it
        rows[is_fixed, 1], rows[is_fixed, 2:7] = 0, found.mean[is_fixed, None]
        return rows

    return np.vstack(map_blocks(summarise, blocks(quantity.mean.shape[1], len(weights)), cores))


def _table_rule(
    engine: GaussianFormula, rule: Quadrature, wanted: float, cores: int
) -> tuple[Quadrature, Normal, float]:
    """Few enough nodes for every row of the tables, the rows given them, and the error so added.

    Each part of the rule gives smooth functions of the scales their true means. The parts use
    different nodes, so their spread measures the error.
    """
    factors = list(range(len(engine.model.terms)))
    count = sum(panel.data.group_count * len(panel.model.estimands) for panel in engine.panels)
    most = min(_TABLE_WORK / engine.cost, _TABLE_VALUES / count)
    if len(rule.weights) <= max(most, 150):
        return rule, given_nodes(engine, rule.nodes, factors, True, cores), 0.0
    sds = np.hstack([own.mean for own in _scales(engine, rule.nodes).values()])
    sds = np.arcsinh(sds / (rule.weights @ np.abs(sds)) / 30)  # heavy tails would swamp the rest
    features = np.vstack([powers(rule, 10 if most > 150 else 3), sds.T, sds.T**2])
    if most < _DEAR_TABLES:
        features = powers(rule, 2)
    parts: list[tuple[Quadrature, Normal]] = []
    summaries, error = [], np.inf
    for found in islice(matches(rule.weights, features), 24):
        part = Quadrature(rule.nodes[found > 0], found[found > 0])
        parts.append((part, given_nodes(engine, part.nodes, factors, True, cores)))
        own = moments(part.weights, parts[-1][1])
        summaries.append([own.mean, own.sd])
        if len(parts) > 2:
            spread = np.std(summaries, axis=0, ddof=1) / np.mean(summaries, axis=0)[1].clip(1e-140)
            error = float(spread.max() / np.sqrt(len(parts)))
            if error < wanted and (error < wanted / 5 or len(parts) * len(part.weights) > most):
                break
    if error > wanted and len(rule.weights) * count < 30 * _TABLE_VALUES:
        return rule, given_nodes(engine, rule.nodes, factors, True, cores), 0.0
    weights = np.concatenate([part.weights for part, _ in parts]) / len(parts)
    quantity = Normal(
        np.vstack([q.mean for _, q in parts]), np.vstack([q.variance for _, q in parts])
    )
    return Quadrature(np.vstack([part.nodes for part, _ in parts]), weights), quantity, error


def _without_negligible(rule: Quadrature) -> Quadrature:
    kept = rule.weights > 1e-14 * rule.weights.max()
    return Quadrature(rule.nodes[kept], rule.weights[kept] / rule.weights[kept].sum())


def _in_closed_form(
    engine: GaussianFormula, rng: np.random.Generator, wanted: float | None, cores: int
) -> Solution:
    tails, exists = _tails(engine)
    given = _scales(engine, tails.nodes)
    tilts = tails.tilts(np.hstack([tails.growth(given[name]) for name in exists]))
    integration = integrate_scales(engine, tilts, rng, wanted, cores)
    of_scales, cdf_error = summarise_population(partial(_scales, engine), integration)
    population = dict(zip(given, of_scales, strict=True))
    if isinstance(integration, RefinedLattice) and len(engine.coordinates) > 1:
        # A lattice finds a quantile along one of its axes, which fails for what several scales set.
        count = SOLUTION_DRAWS if wanted else _DERIVED_DRAWS
        alone = [b.sds[0] for b in engine.scales.blocks if len(b.sds) == 1] + engine.scales.own
        for name, scale in _scales(engine, integration.draw(count, rng)).items():
            if name not in alone:
                population[name][2:7] = np.quantile(scale.mean, PROBABILITIES)
                cdf_error = max(cdf_error, 0.5 / count**0.5)
    for name, scale in _scales(engine, integration.rule.nodes).items():
        if name in exists:
            population[name][:2] *= exists[name]
        else:  # a correlation or a share is bounded, so no few nodes can make up its moments
            found = moments(integration.rule.weights, scale)
            population[name][:2] = found.mean[0], found.sd[0]
    rule, quantity, error = _table_rule(
        engine,
        _without_negligible(integration.cheaper_rule),
        wanted or float(np.clip(integration.error, *_TABLE_ERRORS)),
        cores,
    )
    rows, names = _summaries(rule.weights, quantity, cores), population_names(engine)
    if not all(engine.priors[name].proper for name in engine.locations.names):
        rows[:, :2] *= np.prod(list(exists.values()), axis=0)  # they then spread as the sds do
    population |= dict(zip(names, rows, strict=False))
    accuracy = integration.accuracy(error, cdf_error)
    return _solution(engine, population, rows[len(names) :], integration, rule, accuracy, rng)


def weighted_summaries(weights: Floats, draws: Floats) -> Floats:
    """For each column of draws, the summary columns and then the kurtosis."""
    values = np.ascontiguousarray(draws.T)
    order = values.argsort(axis=1)
    found = []
    for row, ranks in zip(values, order, strict=True):
        own = weights[ranks]
        found.append(np.interp(PROBABILITIES, own.cumsum() - own / 2, row[ranks]))
    mean = values @ weights
    squares = (values - mean[:, None]) ** 2
    variance = squares @ weights
    rows = np.column_stack(
        [mean, np.sqrt(variance), found, (squares / variance[:, None]) ** 2 @ weights]
    )
    # A moment that a few draws make up has no known error, and may not exist.
    rows[(squares * weights).max(axis=1) > 0.1 * variance, 7] = np.inf
    blank_unsettled(rows)
    is_fixed = np.ptp(values, axis=1) == 0
    rows[is_fixed, 0], rows[is_fixed, 1] = values[is_fixed, 0], 0
    unsettled = np.isnan(rows[:, 1])
    rows[unsettled & ~(np.sqrt(variance) < rows[:, 6] - rows[:, 2]), 0] = np.nan
    return rows


def _by_draws(
    engine: Multilevel, rng: np.random.Generator, wanted: float | None, cores: int
) -> Solution:
    is_proper = all(prior.proper for prior in engine.priors.values())
    exists = {} if is_proper else _tails(engine)[1]
    sample = draw_weighted(engine, rng, wanted, cores)
    integration, state = sample.integration, sample.state
    summarise = partial(weighted_summaries, integration.rule.weights)
    draws = {name: state[name] for name in engine.population} | engine.standard.overall(state)
    population = dict(zip(draws, summarise(stacked(draws, list(draws))), strict=True))
    for name, factors in exists.items():
        population[name][:2] *= factors
    groups = summarise_groups(engine, state, summarise)
    accuracy = integration.accuracy(0, integration.error / 2)
    return _solution(engine, population, groups, integration, integration.rule, accuracy, rng)


def solve_formula(
    engine: Multilevel, rng: np.random.Generator, wanted: float | None, cores: int
) -> Solution:
    with np.errstate(all="ignore"):
        if isinstance(engine, GaussianFormula) and engine.model.family == "gaussian":
            return _in_closed_form(engine, rng, wanted, cores)
        return _by_draws(engine, rng, wanted, cores)


def posterior_draws(
    engine: Multilevel, count: int, rng: np.random.Generator, wanted: float
) -> State:
    """Nearly independent draws of every parameter and raw effect."""
    with np.errstate(all="ignore"):
        if isinstance(engine, GaussianFormula):
            nodes = integrate_scales(engine, None, rng, wanted, 1).draw(count, rng)
            return engine.weighted_draws(nodes, 1, rng).state
        return draw_weighted(engine, rng, wanted).resampled(count, rng)
