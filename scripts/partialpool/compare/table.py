"""pooling.csv: each unit's estimate under no, complete, empirical and hierarchical pooling."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.arrays import Floats, blocks
from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.compare.estimators.protocol import Summaries
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.formulas.table import formula_table
from partialpool.compare.layout import stack_methods
from partialpool.compare.maximum import Maximum, maximise_likelihood
from partialpool.engines.analytic.mixture import summarise
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine, log_density_of
from partialpool.integrate.modes import find_modes
from partialpool.results import PROBABILITIES, SUMMARY_COLUMNS, Solution
from partialpool.tabulation import groups_table

_MANY = 1_000_000  # numbers in a block: each call on an engine passes over all its groups


def _maximum(engine: Engine, solution: Solution) -> tuple[Engine, Maximum]:
    """The maximum, and the engine on whose coordinates it lies."""
    if not estimators_of(engine).rests_on_maximum():
        return engine, Maximum(solution.mode, ())
    start = solution.mode
    if engine.model.priors:  # a user's priors can bound or squeeze the coordinates
        engine = engines.build(engine.data, replace(engine.model, priors={}))
        start = find_modes(log_density_of(engine), engine.coordinates)[0].position
    return engine, maximise_likelihood(engine, start)


def _empirical_bayes(engine: Engine, maximum: Floats) -> tuple[Summaries, dict[str, Floats]]:
    estimators, (first, kind) = estimators_of(engine), engine.unit_kinds
    summaries = {
        term.name: np.empty((len(first), len(SUMMARY_COLUMNS))) for term in engine.model.estimands
    }
    shrinkage = {term.name: np.empty(len(first)) for term in engine.model.estimands}
    for block in blocks(len(first), 5 * engine.width, _MANY):
        terms, weights = estimators.empirical_bayes(maximum, first[block])
        for name, quantity in terms.items():
            summaries[name][block] = summarise(np.ones(1), quantity)
            shrinkage[name][block] = weights[name][0]
    return {n: v[kind] for n, v in summaries.items()}, {n: v[kind] for n, v in shrinkage.items()}


def _posterior_shrinkage(engine: Engine, solution: Solution) -> dict[str, Floats]:
    estimators, rule, units = (
        estimators_of(engine),
        solution.group_rule,
        np.arange(len(engine.units)),
    )
    totals = {term.name: np.zeros(len(units)) for term in engine.model.estimands}
    for k in blocks(len(rule.weights), len(units) * len(engine.population)):
        for name, values in estimators.shrinkage(rule.nodes[k], units).items():
            totals[name] += rule.weights[k] @ np.nan_to_num(values).clip(0, 1)
    return totals


def compare_methods(engine: Engine, solution: Solution) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and notes on it."""
    estimators, shape = estimators_of(engine), (len(engine.units), len(SUMMARY_COLUMNS))
    with np.errstate(all="ignore"):
        own = estimators.unpooled(point_estimates(solution), PROBABILITIES)
        shared = {n: np.broadcast_to(v, shape) for n, v in estimators.pooled(PROBABILITIES).items()}
        fitted, maximum = _maximum(engine, solution)
        empirical, empirical_shrinkage = _empirical_bayes(fitted, maximum.node)
        posterior_shrinkage = _posterior_shrinkage(engine, solution)
    tables = [groups_table(engine, summaries) for summaries in (own, shared, empirical)]
    shrinkages = [
        np.concatenate([by_term[term.name] for term in engine.model.estimands])
        for by_term in (empirical_shrinkage, posterior_shrinkage)
    ]
    return stack_methods([*tables, solution.tables.groups], shrinkages, maximum.on_boundary)


def pooling_table(engine: AnyEngine, solution: Solution) -> pd.DataFrame:
    if isinstance(engine, Multilevel):
        return formula_table(Methods(engine, solution))[0]
    return compare_methods(cast(Engine, engine), solution)[0]
