"""A small simulated design for each shape of formula and each family."""

from typing import Any

from partialpool import engines
from partialpool.config import load_config
from partialpool.model.simulation import simulate

_ARMS = {"arm": ["control", "drug"]}
SIMULATED: dict[str, dict[str, Any]] = {
    "nested": {
        "formula": "y ~ x + (1 | school/class)",
        "simulate": {"groups": [8, 3], "size": 3, "truth": {"coef": 1, "tau": 1, "sigma": 0.7}},
    },
    "crossed, with standard errors": {
        "formula": "y ~ arm + (1 | subject) + (arm || item)",
        "se": "error",
        "dispersion": True,
        "simulate": {
            "groups": {"item": 8, "subject": 8},
            "size": 1,
            "columns": _ARMS | {"error": [0.2, 0.4]},
            "truth": {"coef": 1, "tau": 1, "sigma": 0.5},
        },
    },
    "three terms": {
        "formula": "y ~ time + I(time^2) + (time + I(time^2) | subject)",
        "simulate": {
            "groups": 12,
            "columns": {"time": [0, 1, 2, 3, 4]},
            "truth": {"coef": 1, "tau": 1, "rho": 0.3, "sigma": 1},
        },
    },
    "lognormal": {
        "formula": "log(cost) ~ x + (x | site)",
        "priors": {"tau": "normal(0, 1)", "rho": "lkj(3)", "coef[x]": "normal(0, 0.2)"},
        "simulate": {"groups": 10, "size": 6, "truth": {"coef": 0.3, "tau": 0.4, "sigma": 0.3}},
    },
    "binomial": {
        "formula": "cbind(lived, died) ~ arm + (1 | region/centre)",
        "family": "binomial",
        "simulate": {
            "groups": [6, 3],
            "trials": 20,
            "columns": _ARMS,
            "truth": {"coef": 0.4, "tau": 0.6},
        },
    },
    "beta-binomial": {
        "formula": "cbind(sick, size - sick) ~ x + (1 | herd)",
        "family": "binomial",
        "dispersion": True,
        "simulate": {
            "groups": 8,
            "size": 5,
            "trials": 15,
            "truth": {"coef": -0.5, "tau": 0.8, "dispersion": 5},
        },
    },
    "poisson": {
        "formula": "falls ~ size + offset(log(days)) + (1 | ward)",
        "family": "poisson",
        "simulate": {
            "groups": 10,
            "columns": {"days": [2, 5, 9], "size": {"mean": 30, "sd": 5, "per": "ward"}},
            "truth": {"coef[intercept]": -1, "coef[size]": 0.03, "tau": 0.6},
        },
    },
    "negative binomial": {
        "formula": "visits ~ x + offset(z) + (1 | clinic)",
        "family": "negative_binomial",
        "simulate": {"groups": 8, "size": 6, "truth": {"coef": 1, "tau": 0.7, "dispersion": 3}},
    },
    "gamma": {
        "formula": "stay ~ x + (1 | ward)",
        "family": "gamma",
        "simulate": {"groups": 8, "size": 5, "truth": {"coef": 0.5, "tau": 0.5, "shape": 4}},
    },
    "ordinal": {
        "formula": "rating ~ age + (1 | judge)",
        "family": "ordinal",
        "categories": ["poor", "fair", "good", "fine"],
        "simulate": {
            "groups": 8,
            "size": 8,
            "columns": {"age": {"mean": 5, "sd": 2}},
            "truth": {"coef": 0.4, "tau": 1, "cut[1]": 0.5, "cut[2]": 2, "cut[3]": 3.5},
        },
    },
    "nested regression, by keys": {
        "model": "regression",
        "group": ["school", "pupil"],
        "simulate": {"groups": [6, 3], "size": 4, "truth": {"mu": 1, "tau": 1, "sigma": 0.5}},
    },
    "logistic with a slope, by keys": {
        "model": "logistic",
        "varying": ["x"],
        "simulate": {"groups": 8, "size": 20, "truth": {"mu": 0.3, "tau": 0.8}},
    },
}


def analysis_of(keys: dict[str, Any]):
    return load_config({"analyses": {"a": keys}}).analyses["a"]


def simulated_engine(keys: dict[str, Any], source=None, seed: int = 1):
    analysis = analysis_of(keys)
    model = analysis.description()
    return engines.build(simulate(model, analysis.simulation_plan(), seed, source), model)
