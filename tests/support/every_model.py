"""A small table and its keys for each model, between them using every way to code a column."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit


def _rows(rng, groups, each):
    """Shuffled rows, with a numeric and a categorical covariate, and a trait of the groups."""
    group = rng.permutation(np.arange(groups).repeat(1 + rng.poisson(each - 1, groups)))
    kind = rng.choice(["c", "a", "b"], len(group), p=[0.5, 0.2, 0.3])
    table = pd.DataFrame({"g": [f"g{j}" for j in group], "kind": kind})
    table = table.assign(age=rng.normal(50, 10, len(group)), trait=rng.normal(3, 1, groups)[group])
    explained = 0.03 * (table["age"] - 50) + 0.5 * (kind == "b") + 0.3 * (table["trait"] - 3)
    return table, group, explained


def _binomial(rng):
    trials = np.ceil(rng.lognormal(4, 0.8, 200)).astype(int)
    group = rng.permutation(np.arange(200).repeat(trials))
    y = rng.uniform(size=len(group)) < rng.beta(4, 12, 200)[group]
    return pd.DataFrame({"g": group, "y": y}), {"model": "binomial", "successes": "y"}


def _estimates(rng):
    variance, dose = rng.lognormal(2, 0.6, 10), rng.uniform(0, 40, 10)
    y = 5 + 0.3 * dose + rng.normal(0, np.sqrt(9 + variance))
    keys = {"model": "normal", "outcome": "y", "variance": "v", "covariates": "dose"}
    table = pd.DataFrame({"g": range(10), "y": y, "v": variance, "dose": dose})
    return table, keys | {"priors": {"mu": "normal(5, 4)", "tau": "lognormal(1, 0.7)"}}


def _printed_ratios(rng):
    se = rng.lognormal(-1.5, 0.4, 9)
    y = rng.normal(-0.3, np.hypot(0.3, se)) + 1.645 * np.outer([0, -1, 1], se)
    table = pd.DataFrame(dict(zip(["hr", "low", "high"], np.exp(y).round(3), strict=True)))
    keys = {"model": "normal", "measure": "log_hazard_ratio", "outcome": "hr", "ci_level": 0.9}
    return table.assign(g=range(9)), keys | {"ci_lower": "low", "ci_upper": "high"}


def _correlations(rng):
    n = rng.integers(15, 200, 9)
    table = pd.DataFrame(
        {"g": range(9), "n": n, "r": np.tanh(rng.normal(0.8, np.hypot(0.2, n**-0.5)))}
    )
    return table, {"model": "normal", "measure": "correlation", "outcome": "r", "n": "n"}


def _two_counts(rng, measure="log_odds_ratio", **keys):
    n = rng.integers(20, 200, (2, 9))
    y = rng.binomial(n, expit([rng.normal(-3, 0.6, 9), np.full(9, -2)]))
    table = pd.DataFrame({"g": range(9), "a": y[0], "n1": n[0], "c": y[1], "n0": n[1]})
    arms = {"treated": {"events": "a", "trials": "n1"}, "control": {"events": "c", "trials": "n0"}}
    return table, {"model": "normal", "measure": measure, **arms, **keys}


def _two_means(rng):
    table, group, _ = _rows(rng, 8, 24)
    treated = rng.uniform(size=len(group)) < 0.6
    y = rng.normal(10 + treated * rng.normal(3, 1.5, 8)[group], 2)
    keys = {"model": "normal", "measure": "standardized_mean_difference", "outcome": "y"}
    arm = {"column": "arm", "control": "placebo"}
    return table.assign(y=y, arm=np.where(treated, "drug", "placebo")), keys | {"arm": arm}


def _normal(rng):
    table, group, explained = _rows(rng, 9, 6)
    y = 100 + 5 * (explained + rng.normal(0, 0.7, 9)[group] + rng.normal(size=len(group)))
    table.loc[::20, "age"] = np.nan
    keys = {"model": "normal", "outcome": "y", "covariates": ["age", "kind", "trait"]}
    return table.assign(y=y), keys | {"reference": {"kind": "b"}}


def _regression(rng):
    table, group, explained = _rows(rng, 16, 8)
    x, (level, slope) = rng.uniform(0, 4, len(group)), rng.normal(size=(2, 16))[:, group]
    y = 20 + explained + 2 * level + (1 + slope + level / 2) * x + rng.normal(size=len(group))
    keys = {"model": "regression", "outcome": "y", "varying": "x", "covariates": "kind"}
    return table.assign(x=x, y=y), keys | {"center": False}


def _poisson(rng):
    table, group, explained = _rows(rng, 12, 3)
    years = rng.uniform(100, 900, len(group))
    y = rng.poisson(years * rng.gamma(4, 0.004, 12)[group] * np.exp(explained))
    keys = {"model": "poisson", "events": "y", "exposure": "years", "covariates": ["age", "kind"]}
    return table.assign(y=y, years=years), keys


def _logistic(rng):
    table, group, explained = _rows(rng, 10, 20)
    outside = rng.normal(-1, 0.7, len(group))
    y = rng.uniform(size=len(group)) < expit(outside + explained + rng.normal(0, 0.8, 10)[group])
    keys = {"model": "logistic", "successes": "y", "expected": "risk", "covariates": "trait"}
    return table.assign(y=y, risk=expit(outside)), keys


def _nested(rng):
    region, centre = np.divmod(rng.permutation(32), 4)
    level = rng.normal(-1, 0.7, 8)[region] + rng.normal(0, 0.5, 32)
    return pd.DataFrame({"r": region, "g": centre, "n": rng.integers(40, 120, 32)}), level


def _nested_binomial(rng):
    table, level = _nested(rng)
    keys = {"model": "binomial", "group": ["r", "g"], "successes": "y", "trials": "n"}
    return table.assign(y=rng.binomial(table["n"], expit(level))), keys


def _nested_poisson(rng):
    table, level = _nested(rng)
    keys = {"model": "poisson", "group": ["r", "g"], "events": "y", "exposure": "n"}
    return table.assign(y=rng.poisson(table["n"] * np.exp(level))), keys


def _dispersed_rates(rng):
    table, group, explained = _rows(rng, 10, 6)
    mean = rng.gamma(4, 2, 10)[group] * np.exp(explained)
    keys = {"model": "poisson", "events": "y", "covariates": "age"}
    return table.assign(y=rng.poisson(rng.gamma(3, mean / 3))), keys


def _dispersed_shares(rng):
    table, group, _ = _rows(rng, 10, 5)
    risk, trials = rng.beta(4, 10, 10)[group], rng.integers(10, 60, len(group))
    y = rng.binomial(trials, rng.beta(12 * risk, 12 * (1 - risk)))
    return table.assign(y=y, n=trials), {"model": "binomial", "successes": "y", "trials": "n"}


# Each takes a generator, and gives a table and its keys. The groups are in the column g.
ANALYSES = {
    "binomial": _binomial,
    "estimates": _estimates,
    "printed ratios": _printed_ratios,
    "correlations": _correlations,
    "two counts": _two_counts,
    "two counts, approximate": partial(_two_counts, likelihood="normal"),
    "two counts, risk ratio": partial(_two_counts, measure="log_risk_ratio"),
    "two counts, difference": partial(_two_counts, measure="risk_difference"),
    "two means": _two_means,
    "normal": _normal,
    "regression": _regression,
    "poisson": _poisson,
    "logistic": _logistic,
    "dispersed rates": _dispersed_rates,
    "dispersed shares": _dispersed_shares,
    "nested binomial": _nested_binomial,
    "nested poisson": _nested_poisson,
}
