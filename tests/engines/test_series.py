"""The polynomials that stand for the rows of large groups, against those rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from partialpool.engines import series
from partialpool.engines.multilevel.risk_bins import RiskBins
from partialpool.model.likelihoods import binomial, poisson
from tests.support.fitting import fit
from tests.support.formulas import formula_engine

FAMILIES = {"binomial": binomial.LIKELIHOOD, "poisson": poisson.LIKELIHOOD}


def patients(level, rows=60_000, groups=40):
    """With a skewed covariate, a rare category, a trait, and groups from 3 rows to thousands."""
    rng = np.random.default_rng(1)
    small = np.arange(groups).repeat(3)
    group = np.append(small, rng.choice(groups, rows - len(small), p=rng.dirichlet([0.6] * groups)))
    trait, effects = rng.normal(size=groups), rng.normal(level, 0.7, groups)
    columns = [rng.normal(size=rows), rng.exponential(size=rows), rng.random(rows) < 0.003]
    x = np.column_stack([np.ones(rows), *columns, trait[group]])
    return group, x, np.array([0, 0.6, -0.4, 1, 0.2]), effects, rng.normal(0, 0.3, rows)


def summed(family, level):
    group, x, coefficients, effects, offset = patients(level)
    likelihood, size = FAMILIES[family], np.ones(len(group))
    linear = x @ coefficients + effects[group] + offset
    y = likelihood.draw(likelihood.mean(linear), size, np.random.default_rng(2))
    found = series.sum_rows(likelihood, group, (y, size), x, offset, (coefficients, effects))

    def both(moved, levels):
        plain = likelihood.log_kernel(y, size, x @ moved + levels[group] + offset)
        own = found.of_groups(moved[None], levels[None, None, found.groups]).sum()
        return own + found.of_all(moved[None])[0], plain[found.is_summed].sum()

    columns = np.hstack([x, np.eye(len(effects))[group]])
    information = (columns.T * likelihood.moments(linear, size)[1]) @ columns
    covariance = np.linalg.inv(information + np.eye(len(information)))
    return found, both, np.append(coefficients, effects), covariance


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("level", [-3.0, 0.0])
def test_the_series_is_the_rows_log_likelihood_well_into_the_tails(family, level):
    found, both, centre, covariance = summed(family, level)
    assert 0.8 < found.is_summed.mean() < 1
    draws = np.random.default_rng(3).multivariate_normal(centre, 1.5**2 * covariance, 50)
    gaps = [np.subtract(*both(draw[:5], draw[5:])) for draw in draws]
    assert np.sqrt(np.mean(np.square(gaps))) < 0.002


def test_far_from_the_fit_the_series_makes_up_no_peak():
    _, both, centre, _ = summed("binomial", -1.0)
    peak = both(centre[:5], centre[5:])[0]
    for distance in np.outer([-1, 1], [3, 10, 1e3]).ravel():
        assert both(centre[:5], centre[5:] + distance)[0] < peak - 1000
        assert both(centre[:5] + distance * np.eye(5)[1], centre[5:])[0] < peak - 1000


def table():
    group, x, coefficients, effects, _ = patients(-1.0, rows=20_000)
    died = np.random.default_rng(2).random(len(group)) < expit(x @ coefficients + effects[group])
    rows = pd.DataFrame(x[:, 1:], columns=["age", "delay", "rare", "beds"])
    return rows.assign(died=died * 1, hospital=group, region=group // 4)


KEYS = {"model": "logistic", "group": "hospital", "successes": "died"}
KEYS |= {"covariates": ["age", "delay", "rare", "beds"]}
FORMULA = {"formula": "died ~ age + delay + rare + beds + (1 | region/hospital)"}


@pytest.mark.parametrize("keys", [KEYS, FORMULA | {"family": "binomial"}])
def test_a_fit_of_summed_rows_passes_the_audit_and_recovers_the_truth(keys):
    engine = formula_engine(table(), **keys)
    assert len(engine.visited.size) < 4000
    found = fit(engine)
    assert found.verdict.passed
    rows = found.solution.tables.population.set_index("parameter")
    for name, truth in {"coef[age]": 0.6, "coef[delay]": -0.4}.items():
        assert rows.loc[name, "sd"] < 0.025
        assert abs(rows.loc[name, "mean"] - truth) < 4 * rows.loc[name, "sd"]


@pytest.mark.parametrize("prior", ["normal(0, 0.02)", "uniform(0, 0.1)"])
def test_no_rows_are_summed_around_a_fit_that_the_prior_rules_out(prior):
    assert len(formula_engine(table(), **KEYS, priors={"tau": prior}).visited.size) == 20_000


def test_risk_bins_give_the_average_over_all_rows():
    group, x, coefficients, effects, _ = patients(-2.0)
    weights, x = np.full(len(x), 1 / len(x)), x[:, :4]
    bins = RiskBins(x, weights, [group], coefficients[:4])
    assert len(bins.rows) < len(x) / 10
    for moves in ([0, 0, 0, 0], [0.1, 0.03, -0.03, 0.8], [-3, -0.03, 0.02, -2]):
        moved = coefficients[:4] + moves
        rough = expit(bins.linear(moved[None])[0] + effects[group[bins.rows]]) @ bins.weights
        assert rough == pytest.approx(expit(x @ moved + effects[group]).mean(), rel=2e-4)
