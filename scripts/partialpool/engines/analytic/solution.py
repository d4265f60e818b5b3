"""The analytic route: the posterior by integration, with no Markov chain."""

import numpy as np

from partialpool.engines.analytic.integration import integrate_posterior
from partialpool.engines.analytic.population import summarise_population
from partialpool.engines.analytic.units import INNER_CDF_ERROR, rule_for_units, summarise_units
from partialpool.engines.protocol import Engine
from partialpool.results import Solution, Tables
from partialpool.tabulation import groups_table, population_table

DRAWS = 10_000


def solve(engine: Engine, seed: int, wanted: float | None = None, cores: int = 1) -> Solution:
    """`wanted` relaxes the error sought, in posterior sds, for studies that solve many fits."""
    rng = np.random.default_rng([seed, *b"analytic"])
    integration, mode, tails, exists = integrate_posterior(engine, rng, wanted, cores)
    population, cdf_error = summarise_population(engine, integration)
    population[:, :2] *= exists
    group_rule, compression = rule_for_units(engine, integration, wanted, cores)
    # A tail that lies more than e^200 below the peak cannot affect a computed moment, so it is no
    # reason to leave a group's mean or sd empty.
    reachable = tails.select(np.isfinite(tails.slopes) & (tails.depths < 200))
    units = summarise_units(engine, group_rule, reachable, cores)
    draws = integration.draw(DRAWS, rng)
    with np.errstate(all="ignore"):
        inner_error = float(np.std(engine.density_error(draws[:16])))
    cdf_error = max(cdf_error, compression.cdf_error, INNER_CDF_ERROR * bool(engine.latent_count))
    tables = Tables(
        population_table(engine.population, population[:, :-1]),
        groups_table(engine, {name: rows[:, :-1] for name, rows in units.items()}),
    )
    kurtosis = {
        "population": population[:, -1],
        "groups": np.concatenate([rows[:, -1] for rows in units.values()]),
    }
    accuracy = integration.accuracy(max(compression.error, inner_error), cdf_error)
    return Solution(tables, integration.rule, group_rule, mode.position, draws, accuracy, kurtosis)
