"""Figures from an independent quadrature, good to one unit in their last digit."""

import numpy as np
import pytest
from scipy import optimize, stats

from partialpool.engines.analytic.solution import solve
from partialpool.engines.analytic.tails import require_proper
from partialpool.errors import UserError
from partialpool.results import PROBABILITIES, QUANTILE_COLUMNS
from partialpool.tabulation import population_draws
from tests.support.fitting import engine_of
from tests.support.random_search import random_engine

TEXTBOOK = {"rate": "beta(1, 1)", "concentration": "power(-1.5)"}
FLAT = {"mu": "flat", "tau": "flat"}


def assert_digits(found, written):
    for value, text in zip(np.ravel(found), written.split(), strict=True):
        assert value == pytest.approx(float(text), abs=10.0 ** -len(text.partition(".")[2]))


def tables_of(engine):
    tables = solve(engine, 1).tables
    return tables.population.set_index("parameter"), tables.groups


def test_rat_tumours(rats):
    population, groups = tables_of(rats(**TEXTBOOK))
    assert_digits(population.loc["rate", "mean"], "0.14430")
    assert_digits(population.loc["concentration", QUANTILE_COLUMNS], "8.30 12.44 15.53 19.60 32.12")
    assert_digits(
        groups.loc[70, ["mean", "sd", "q2.5", "q50", "q97.5"]],
        "0.21086 0.07526 0.0865 0.2032 0.3784",
    )
    assert_digits(groups.loc[0, ["mean", "sd"]], "0.06357 0.04160")
    assert population.loc[["concentration", "alpha", "beta"], ["mean", "sd"]].isna().all(axis=None)


def test_rat_mode_on_the_textbook_scale(rats):
    engine = rats(**TEXTBOOK)

    def on_textbook_scale(node):
        found = engine.hyperparameters(np.array([node, np.add(node, [0, 1])]))
        logit = np.log(found["alpha"].mean / found["beta"].mean)[:, 0]
        return logit[0], np.log(found["concentration"].mean[0, 0]), logit[1] - logit[0]

    def depth(node):
        return np.log(on_textbook_scale(node)[2]) - engine.log_density(node[None])[0]

    mode = optimize.minimize(depth, [0, 0], method="Nelder-Mead", tol=1e-9).x
    assert_digits(on_textbook_scale(mode)[:2], "-1.7858 2.7415")


def test_default_priors_on_the_rats(rats):
    assert_digits(tables_of(rats())[1].loc[70, "mean"], "0.208")


def test_eight_schools_with_flat_priors(schools):
    population, groups = tables_of(schools(**FLAT))
    assert_digits(population.loc["mu", ["mean", "sd"]], "7.9324 5.1784")
    assert_digits(population.loc["tau"], "6.5755 5.6504 0.243 2.467 5.239 9.125 20.752")
    assert_digits(groups.iloc[0, 2:], "11.400 8.341 -2.105 5.98 10.24 15.53 31.62")


def test_eight_schools_with_posteriordbs_priors(schools):
    population, groups = tables_of(schools(mu="normal(0, 5)", tau="cauchy(0, 5)"))
    assert_digits([*population["mean"][:2], groups.loc[0, "mean"]], "4.3968 3.5977 6.2119")


@pytest.mark.parametrize(
    ("count", "means", "sds"), [(3, False, False), (4, True, False), (5, True, True)]
)
def test_moments_are_empty_until_they_exist(schools, count, means, sds):
    population, groups = tables_of(schools(count, **FLAT))
    assert population["mean"].notna().tolist() == [means] * 3
    assert population["sd"].notna().tolist() == [sds] * 3
    assert groups.notna().all(axis=None)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda schools: schools(2, **FLAT), "tau grows"),
        (lambda schools: schools(tau="power(-1)"), "tau nears 0"),
        (
            lambda _: engine_of("binomial", [0, 9, 0, 9], 9, priors=TEXTBOOK),
            "concentration nears 0",
        ),
        (lambda _: engine_of("binomial", [1, 4, 2], 9, priors={"concentration": "flat"}), "grows"),
        (lambda _: engine_of("poisson", [0, 0, 0], 9, priors={"rate": "power(-1)"}), "rate falls"),
        (lambda _: engine_of("logistic", [0, 0, 0], 9, priors={"mu": "flat"}), "mu falls"),
        (
            lambda _: engine_of(
                "normal",
                [1, 5, 2],
                se=1,
                covariates={"z": [1, 2, 4]},
                priors=FLAT | {"coef": "flat"},
            ),
            "tau grows",
        ),
    ],
)
def test_improper_posteriors_are_refused(schools, build, cause):
    with pytest.raises(UserError, match=f"improper.*{cause}"):
        require_proper(build(schools))


@pytest.mark.parametrize("example", ["rats", "schools"])
def test_independent_draws_follow_the_quantiles(rats, schools, example):
    engine = rats(**TEXTBOOK) if example == "rats" else schools(**FLAT)
    solution = solve(engine, 1)
    state = population_draws(engine, engine.draw_state(solution.draws, np.random.default_rng(1)))
    quantiles = solution.tables.population[QUANTILE_COLUMNS].to_numpy()
    shares = np.array(
        [(state[n][:, None] < q).mean(axis=0) for n, q in zip(state, quantiles, strict=True)]
    )
    errors = np.sqrt(PROBABILITIES * (1 - PROBABILITIES) / len(solution.draws))
    assert np.abs((shares - PROBABILITIES) / errors).max() < stats.norm.isf(0.0005 / shares.size)


@pytest.mark.parametrize("rate", [1e-5, 0.01, 0.5])
def test_default_priors_keep_a_clear_ab_difference(rate):
    trials = round(2000 / rate)
    gap = 4 * np.sqrt(2 * rate * (1 - rate) / trials)
    successes = np.round(trials * np.array([rate, rate + gap]))
    means = tables_of(engine_of("binomial", successes, trials))[1]["mean"]
    assert 0.885 < (means[1] - means[0]) / (np.diff(successes)[0] / trials) < 1


def test_a_moment_lost_in_a_tail_that_no_ray_follows_is_empty():
    """The rate's sd is infinite only where the shape is small. The random search found this."""
    solution = solve(random_engine(61, wild=True), 1)
    population = solution.tables.population.set_index("parameter")
    assert population.loc["rate", ["mean", "sd"]].isna().tolist() == [False, True]
    assert solution.accuracy.error < 1e-3
