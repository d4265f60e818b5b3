"""Overdispersed rows under a U-shaped beta population, or a gamma one of small shape.

A group with no successes or events then has a level with a tail thousands of units long.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, expit, gammaln, log_expit, logsumexp

import partialpool
from tests.support.overdispersed import KEYS, counts
from tests.support.real_data import engine_from

_T = np.arange(-14, 14, 0.002)
LEVELS, LOG_STEPS = np.sinh(_T), np.log(0.002 * np.cosh(_T))
ROWS = {"r": [0] * 4 + [1] * 4, "g": np.arange(4).repeat(2), "n": 40}
ROWS |= {"y": [0, 0, 40, 40, 3, 21, 0, 9]}


def dense_log_joint(table, has_trials, rate, strength, dispersion):
    """Of each group's rows and its level, at each of LEVELS, with the rule's weights."""
    y, n, held = table[["y"]].to_numpy(), table[["n"]].to_numpy(), LEVELS.clip(-600, 600)
    if has_trials:
        shapes = dispersion * expit(held), dispersion * expit(-held)
        by_row = stats.betabinom.logpmf(y, n, *shapes)
        a, b = strength * rate, strength * (1 - rate)
        population = a * log_expit(LEVELS) + b * log_expit(-LEVELS) - betaln(a, b)
    else:
        by_row = stats.nbinom.logpmf(y, dispersion, dispersion / (dispersion + n * np.exp(held)))
        inverse = strength / rate
        population = strength * (LEVELS + np.log(inverse)) - inverse * np.exp(held)
        population -= gammaln(strength)
    return pd.DataFrame(by_row).groupby(table["g"]).sum().to_numpy() + population + LOG_STEPS


@pytest.mark.parametrize("strength", [0.002, 0.018, 0.1, 0.5, 3.0])
@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_the_density_and_the_groups_means_are_those_of_a_dense_rule(model, strength):
    table = pd.DataFrame(ROWS)
    engine = engine_from(table, **KEYS[model], dispersion=True)
    node = np.append(np.log([2.0, strength]) - engine.log_typical, 0.0)[None]
    at, has_trials = engine.natural(node), model == "binomial"
    rate = engine.likelihood.mean(at.fixed[0, 0])
    joint = dense_log_joint(table, has_trials, rate, strength, 2.0)
    masses = logsumexp(joint, axis=1)
    found = engine.log_density(node) - at.log_prior + engine.rows.constants.sum()
    assert found[0] == pytest.approx(masses.sum(), abs=2e-3)

    weights, rates = np.exp(joint - masses[:, None]), engine.likelihood.mean(LEVELS)
    mean = weights @ rates
    sd = np.sqrt((weights * (rates - mean[:, None]) ** 2).sum(axis=1))
    theta = engine.conditional(node, np.arange(4))["theta"]
    assert np.abs((theta.mean[0] - mean) / sd).max() < 0.005
    assert np.abs(np.sqrt(theta.variance[0]) / sd - 1).max() < 0.01


@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_as_the_strength_vanishes_each_group_off_the_bounds_costs_one_factor_of_it(model):
    engine = engine_from(pd.DataFrame(ROWS), **KEYS[model], dispersion=True)
    strengths = np.array([1e-8, 1e-14, 1e-22])
    nodes = np.column_stack([np.zeros(3), np.log(strengths) - engine.log_typical[1], np.zeros(3)])
    found = engine.log_density(nodes) - engine.natural(nodes).log_prior
    inside = 2 if model == "binomial" else 3  # a gamma population has no upper bound
    assert np.ptp(found - inside * np.log(strengths)) < 0.05


@pytest.mark.parametrize("strength", [0.018, 0.5])
@pytest.mark.parametrize("model", ["nested binomial", "nested poisson"])
def test_so_is_a_regions_likelihood(model, strength):
    table = pd.DataFrame(ROWS)
    engine = engine_from(table, **KEYS[model], dispersion=True)
    at = engine.natural(np.append(np.log([2.0, strength, 1.0]) - engine.log_typical, 0.0)[None])
    likelihood, effects = engine.region_likelihood(at, np.arange(2))[0], np.array([-3.0, 0, 2])
    found = likelihood(np.arange(1), np.tile(effects[:, None], (1, 1, 2)))[0].sum(axis=1)
    found += engine.rows.level_free(at.scales["dispersion"]) + engine.rows.constants.sum()
    wanted = [
        logsumexp(dense_log_joint(table, "binomial" in model, rate, strength, 2.0), axis=1).sum()
        for rate in engine.likelihood.mean(at.fixed[0, 0] + effects)
    ]
    assert found == pytest.approx(wanted, abs=2e-3)


@pytest.mark.system
@pytest.mark.parametrize(
    ("model", "shape", "strength"),
    [("binomial", (40, 2, 10, 8), "concentration"), ("poisson", (40, 3, 3, 3, 40, -3), "shape")],
)
def test_a_fit_whose_strength_is_below_1_verifies(model, shape, strength):
    table, keys = counts(np.random.default_rng(1), model, *shape)
    population = partialpool.fit(table, **{"group": "g"} | keys, cores=1).population
    population = population.set_index("parameter")
    assert "dispersion" in population.index and population.loc[strength, "q97.5"] < 1
