"""The count engines of the `model` key against the engine of formulas, on the same models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from partialpool.engines.analytic.solution import solve
from partialpool.errors import UserError
from tests.support.formulas import formula_engine

PRIORS = {"tau": "normal(0, 1)", "coef": "normal(0, 2)"}


def assert_same(by_keys, by_formula, table, names):
    solutions = [solve(by_keys, 1), solve(by_formula, 1)]
    error = np.hypot(*(solution.accuracy.error for solution in solutions))
    for pair in names.items():
        first, second = (
            getattr(solution.tables, table).query("parameter == @name")[["mean", "sd"]].to_numpy()
            for solution, name in zip(solutions, pair, strict=True)
        )
        assert len(first) and (np.abs(first - second) / first[:, [1]]).max() < 4.5 * error, pair


def test_the_logistic_engine_is_a_fast_path_of_its_formula():
    rng = np.random.default_rng(1)
    ward, x = rng.integers(12, size=240), rng.normal(size=240)
    died = rng.logistic(size=240) < -1 + 0.7 * x + rng.normal(0, 0.8, 12)[ward]
    table = pd.DataFrame({"ward": ward, "x": x, "died": died})
    engines = (
        formula_engine(
            table, model="logistic", group="ward", successes="died", covariates=["x"],
            center=False, priors=PRIORS | {"mu": PRIORS["coef"]},
        ),
        formula_engine(table, formula="died ~ x + (1 | ward)", family="binomial", priors=PRIORS),
    )  # fmt: skip
    names = {"mu": "coef[intercept]", "tau": "tau[intercept|ward]", "coef[x]": "coef[x]"}
    assert_same(*engines, "population", names | {"overall": "overall"})
    assert_same(*engines, "groups", {"effect": "effect[intercept]", "theta": "theta"})


@pytest.mark.parametrize(
    ("family", "columns", "strength"),
    [
        ("binomial", {"successes": "y", "trials": "n"}, "concentration"),
        ("poisson", {"events": "y", "exposure": "n"}, "shape"),
    ],
)
def test_three_levels_are_overdispersed_rows_within_regions(family, columns, strength):
    """A formula has this population of beta or gamma rates, but no estimate for each of them."""
    rng = np.random.default_rng(2)
    region = np.arange(72) // 6
    rate = expit(rng.normal(-1, 0.6, 12))[region]
    successes = rng.binomial(60, rng.beta(15 * rate, 15 * (1 - rate)))
    table = pd.DataFrame({"region": region, "centre": np.arange(72), "y": successes, "n": 60})
    own = "lognormal(2.5, 1)"
    by_keys = formula_engine(
        table, model=family, group=["region", "centre"], **columns,
        priors={"mu": PRIORS["coef"], "tau": PRIORS["tau"], strength: own},
    )  # fmt: skip
    by_formula = formula_engine(
        table, formula="y ~ (1 | region)", family=family, dispersion=True,
        priors=PRIORS | {"dispersion": own}, **{list(columns)[1]: "n"},
    )  # fmt: skip
    names = {"mu": "coef[intercept]", "tau": "tau[intercept|region]", strength: "dispersion"}
    assert_same(by_keys, by_formula, "population", names)


def test_too_many_crossed_effects_are_refused_with_the_limit():
    rng = np.random.default_rng(3)
    person, item = np.arange(12_000) % 1500, rng.permutation(12_000) % 1001
    table = pd.DataFrame({"person": person, "item": item, "y": rng.integers(2, size=12_000)})
    with pytest.raises(UserError, match=r"crossed with 1,001 of item\..* is 1,000\."):
        formula_engine(table, formula="y ~ (1 | person) + (1 | item)", family="binomial")
