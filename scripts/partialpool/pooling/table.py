"""pooling.csv: each unit's estimate under no, complete, empirical and hierarchical pooling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partialpool import families
from partialpool.arrays import Floats, blocks
from partialpool.families.evidence.choice import evidence_of
from partialpool.families.evidence.protocol import Summaries
from partialpool.families.protocol import Family
from partialpool.inference.evaluation import log_density_of
from partialpool.inference.mixture import summarise
from partialpool.inference.modes import find_modes
from partialpool.inference.results import PROBABILITIES, SUMMARY_COLUMNS, Solution
from partialpool.inference.tabulation import groups_table
from partialpool.pooling.estimates import point_estimates
from partialpool.pooling.maximum import Maximum, maximise_likelihood
from partialpool.pooling.results import METHODS

_MANY = 1_000_000  # numbers in a block: each call on a family passes over all its groups


def _maximum(family: Family, solution: Solution) -> tuple[Family, Maximum]:
    """The maximum, and the family on whose coordinates it lies."""
    if not evidence_of(family).rests_on_maximum():
        return family, Maximum(solution.mode, ())
    if family.spec.priors:  # a user's priors can bound or squeeze the coordinates
        family = families.build(family.data, replace(family.spec, priors={}))
        mode = find_modes(log_density_of(family), family.coordinates)[0]
        start, variances = mode.position, np.diag(mode.covariance)
    else:
        start, rule = solution.mode, solution.rule
        variances = rule.weights @ (rule.nodes - rule.weights @ rule.nodes) ** 2
    return family, maximise_likelihood(family, start, np.sqrt(variances))


def _empirical_bayes(family: Family, maximum: Floats) -> tuple[Summaries, dict[str, Floats]]:
    evidence, (first, kind) = evidence_of(family), family.unit_kinds
    summaries = {term.name: np.empty((len(first), len(SUMMARY_COLUMNS))) for term in family.terms}
    shrinkage = {term.name: np.empty(len(first)) for term in family.terms}
    for block in blocks(len(first), 5 * family.width, _MANY):
        terms, weights = evidence.empirical_bayes(maximum, first[block])
        for name, quantity in terms.items():
            summaries[name][block] = summarise(np.ones(1), quantity)
            shrinkage[name][block] = weights[name][0]
    return {n: v[kind] for n, v in summaries.items()}, {n: v[kind] for n, v in shrinkage.items()}


def _posterior_shrinkage(family: Family, solution: Solution) -> dict[str, Floats]:
    evidence, rule, units = evidence_of(family), solution.group_rule, np.arange(len(family.units))
    totals = {term.name: np.zeros(len(units)) for term in family.terms}
    for k in blocks(len(rule.weights), len(units) * len(family.population)):
        for name, values in evidence.shrinkage(rule.nodes[k], units).items():
            totals[name] += rule.weights[k] @ np.nan_to_num(values).clip(0, 1)
    return totals


def compare_methods(family: Family, solution: Solution) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and notes on it."""
    evidence, shape = evidence_of(family), (len(family.units), len(SUMMARY_COLUMNS))
    with np.errstate(all="ignore"):
        own = evidence.unpooled(point_estimates(solution), PROBABILITIES)
        shared = {n: np.broadcast_to(v, shape) for n, v in evidence.pooled(PROBABILITIES).items()}
        fitted, maximum = _maximum(family, solution)
        empirical, empirical_shrinkage = _empirical_bayes(fitted, maximum.node)
        posterior_shrinkage = _posterior_shrinkage(family, solution)
    tables = [groups_table(family, summaries) for summaries in (own, shared, empirical)]
    tables.append(solution.tables.groups.copy())
    missing = tables[0]["mean"].isna().to_numpy()
    shrinkages = [
        np.where(missing, np.nan, 0),
        np.ones(len(missing)),
        *(
            np.concatenate([by_term[term.name] for term in family.terms]).clip(0, 1)
            for by_term in (empirical_shrinkage, posterior_shrinkage)
        ),
    ]
    for table, method, shrinkage in zip(tables, METHODS, shrinkages, strict=True):
        table.insert(len(family.units.columns) + 1, "method", method)
        table["shrinkage"] = shrinkage
    notes = []
    if count := int(missing.reshape(len(family.terms), -1).any(axis=0).sum()):
        notes.append(
            f"For {count:,} of {shape[0]:,} groups, their own data give no finite estimate, so "
            "those cells of the unpooled method are empty."
        )
    if maximum.on_boundary:
        notes.append(
            f"The likelihood is highest with {' and '.join(maximum.on_boundary)} at the edge of "
            "the possible values. Empirical Bayes takes that as certain, so its intervals are far "
            "too narrow here."
        )
    return pd.concat(tables, ignore_index=True), tuple(notes)


def pooling_table(family: Family, solution: Solution) -> pd.DataFrame:
    return compare_methods(family, solution)[0]
