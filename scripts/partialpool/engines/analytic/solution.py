"""The analytic route: the posterior by integration, with no Markov chain."""

from typing import TYPE_CHECKING, cast

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.analytic.integration import Integration, integrate_posterior
from partialpool.engines.analytic.mixture import blank_unsettled, has_fragile_moments
from partialpool.engines.analytic.population import summarise_population
from partialpool.engines.analytic.tails import Tails
from partialpool.engines.analytic.units import INNER_CDF_ERROR, rule_for_units, summarise_units
from partialpool.engines.protocol import Engine
from partialpool.integrate.quadrature import tolerance
from partialpool.results import SOLUTION_DRAWS, Solution, Tables
from partialpool.tabulation import groups_table, population_table

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel


def _summarise_overall(
    engine: Engine, integration: Integration, tails: Tails
) -> tuple[list[str], Floats, float]:
    rows, cdf_error = summarise_population(engine.overall, integration)
    with np.errstate(all="ignore"):
        at_tails = engine.overall(tails.nodes)
    rows[:, :2] *= tails.moments_of(at_tails.values())
    if has_fragile_moments(engine, engine.model.estimands[-1]):
        blank_unsettled(rows)
    return list(at_tails), rows, cdf_error


def error_for_one_of_many(engine: Engine) -> float | None:
    """A lone fit in two dimensions gets six digits, as they cost it little. A value of `by` is held
    to the four that every larger lattice is."""
    return tolerance(3) if len(engine.coordinates) == 2 and not engine.model.formula else None


def solve(engine: Engine, seed: int, wanted: float | None = None, cores: int = 1) -> Solution:
    """`wanted` relaxes the error sought, in posterior sds, for studies that solve many fits."""
    rng = np.random.default_rng([seed, *b"analytic"])
    if engine.model.formula:
        from partialpool.engines.multilevel.solution import solve_formula

        return solve_formula(cast("Multilevel", engine), rng, wanted, cores)
    integration, mode, tails, exists = integrate_posterior(engine, rng, wanted, cores)
    population, cdf_error = summarise_population(engine.hyperparameters, integration)
    population[:, :2] *= exists
    names, overall, overall_cdf_error = _summarise_overall(engine, integration, tails)
    population, cdf_error = np.vstack([population, overall]), max(cdf_error, overall_cdf_error)
    group_rule, compression = rule_for_units(engine, integration, wanted, cores)
    # A tail that lies more than e^200 below the peak cannot affect a computed moment, so it is no
    # reason to leave a group's mean or sd empty.
    reachable = tails.select(np.isfinite(tails.slopes) & (tails.depths < 200))
    units = summarise_units(engine, group_rule, reachable, cores)
    draws = integration.draw(SOLUTION_DRAWS, rng)
    with np.errstate(all="ignore"):
        inner_error = float(np.std(engine.density_error(draws[:16])))
    cdf_error = max(cdf_error, compression.cdf_error, INNER_CDF_ERROR * bool(engine.latent_count))
    tables = Tables(
        population_table((*engine.population, *names), population[:, :-1]),
        groups_table(engine, {name: rows[:, :-1] for name, rows in units.items()}),
    )
    kurtosis = {
        "population": population[:, -1],
        "groups": np.concatenate([rows[:, -1] for rows in units.values()]),
    }
    accuracy = integration.accuracy(max(compression.error, inner_error), cdf_error)
    return Solution(tables, integration.rule, group_rule, mode.position, draws, accuracy, kurtosis)
