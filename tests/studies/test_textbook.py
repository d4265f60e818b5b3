from dataclasses import replace

import numpy as np
import pytest

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.engines.choice import choose_engine
from partialpool.model.design import Predictor
from partialpool.sampler.settings import SamplerSettings
from partialpool.studies.crosscheck import BeyondSamplerError, crosscheck
from partialpool.studies.textbook import sample_textbook
from tests.support.formulas import formula_engine, keys_of, table_of
from tests.support.simulated_formulas import SIMULATED, simulated_engine

LINES = {"mu": 1, "tau[intercept]": 1, "tau[x]": 0.7, "sigma": 1, "coef": 0.5}

# Groups differ clearly, since the textbook programs fall into a funnel where they may not.
CASES = {
    "binomial": ("binomial", (30,), 60, {"rate": 0.3, "concentration": 6}, {}),
    "binomial, improper prior": (
        *("binomial", (30,), 60, {"rate": 0.3, "concentration": 6}),
        {"priors": {"rate": "beta(2, 5)", "concentration": "power(-1.5)"}},
    ),
    "nested binomial": ("binomial", (6, 6), 100, {"mu": 0, "tau": 0.7, "concentration": 10}, {}),
    "normal": (
        *("normal", (12,), 4, {"mu": 3, "tau": 2, "sigma": 1, "coef": 0.5}),
        {"covariates": ("z",), "priors": {"mu": "flat", "sigma": "pareto(0.9, 2)"}},
    ),
    "normal, known sd": ("normal", (8,), 2, {"mu": 3, "tau": 1}, {"known_sd": 2.0}),
    "regression": (
        *("regression", (20,), 6, LINES | {"rho": 0.5}),
        {"covariates": ("z",), "center": False, "priors": {"tau[x]": "uniform(0.1, 1)"}},
    ),
    "regression, no slope": (
        *("regression", (12,), 4, {"mu": 1, "tau": 1, "sigma": 1, "coef": 0.5}),
        {"covariates": ("z",), "varying": None},
    ),
    "poisson": (
        *("poisson", (25,), 6, {"rate": 4, "shape": 2, "coef": 0.3}),
        {"covariates": ("z",)},
    ),
    "nested poisson": (
        *("poisson", (6, 6), 4, {"mu": 2, "tau": 0.7, "shape": 3, "coef": 0.3}),
        {"covariates": ("z",)},
    ),
    "logistic": (
        *("logistic", (12,), 25, {"mu": -0.5, "tau": 1, "coef": 0.6}),
        {"covariates": ("z",)},
    ),
}


def checked(engine, executable, **settings):
    program = executable(f"joint/{choose_engine(engine.model).textbook}")
    sample = sample_textbook(engine, program, SamplerSettings(**settings), seed=1, cores=2)
    return crosscheck(engine, sample, solve(engine, seed=1))


def assert_agrees(found):
    assert found.conclusion == "agrees", found.verdict.reasons
    compared = {check.name for check in found.verdict.checks if check.kind == "agreement"}
    assert compared == {"hyperparameters", "sampled_groups", "all_groups"}


def recentred(data):
    """With its covariates centred on these rows, as reading them would leave them."""
    centred = (replace(z, centre=np.average(z.values, weights=data.size)) for z in data.covariates)
    return replace(data, covariates=tuple(centred))


def case(simulated, name):
    *arguments, keys = CASES[name]
    return simulated(*arguments, **keys)


@pytest.mark.system
@pytest.mark.parametrize("name", CASES)
def test_every_model_agrees_with_the_analytic_route(simulated, executable, name):
    assert_agrees(checked(case(simulated, name), executable))


@pytest.mark.system
@pytest.mark.parametrize(
    "name",
    [
        *("lognormal", "logistic with a slope, by keys", "beta-binomial"),
        *("poisson", "negative binomial", "gamma"),
    ],
)
def test_a_formula_of_each_family_agrees_with_the_analytic_route(executable, name):
    """tests/workflow/test_studies.py has the normal one."""
    assert_agrees(checked(simulated_engine(SIMULATED[name]), executable, draws=1000))


@pytest.mark.system
def test_ratings_of_wine_agree_with_the_analytic_route(executable):
    engine = formula_engine(table_of("wine"), **keys_of("wine"))
    assert_agrees(checked(engine, executable, draws=1000))


@pytest.mark.system
def test_the_reference_experiment_agrees(reference_experiment, executable):
    assert_agrees(checked(reference_experiment, executable))


@pytest.mark.system
@pytest.mark.parametrize("name", ["normal", "regression, no slope", "poisson"])
def test_a_covariate_of_whole_groups_and_uneven_shuffled_rows(simulated, executable, name):
    engine, rng = case(simulated, name), np.random.default_rng(0)
    data = engine.data
    of_groups = Predictor("w", rng.normal(2, 1, data.group_count)[data.group])
    rows = rng.permutation(np.flatnonzero(np.arange(data.row_count) % 5 > 0))
    data = replace(data, covariates=(*data.covariates, of_groups)).take(rows)
    model = replace(engine.model, fixed=(*engine.model.fixed, "w"))
    assert_agrees(checked(engines.build(recentred(data), model), executable))


@pytest.mark.system
def test_a_meta_regression_with_standard_errors(simulated, executable):
    engine = simulated("normal", (15,), 1, {"mu": 3, "tau": 1, "coef": 1}, ("z",), known_sd=1.0)
    data = replace(engine.data, se=np.geomspace(0.5, 3, 15))
    assert_agrees(checked(engines.build(data, replace(engine.model, known_sd=None)), executable))


@pytest.mark.system
def test_an_outside_risk_model_and_rows_with_no_trials(simulated, executable):
    engine = case(simulated, "logistic")
    data, kept = engine.data, np.arange(engine.data.row_count) % 7 > 0
    offset = np.random.default_rng(0).normal(-1, 0.7, data.row_count)
    counts = {"size": data.size * kept, "outcome": data.outcome * kept}
    data = recentred(replace(data, offset=offset, **counts))
    assert_agrees(checked(engines.build(data, engine.model), executable))


@pytest.mark.system
def test_a_program_caught_in_its_funnel_is_inconclusive(simulated, executable):
    engine = simulated(
        *("binomial", (3,), 1000, {"rate": 0.3, "concentration": 1e9}),
        priors={"concentration": "lognormal(12, 4)"},
    )
    found = checked(engine, executable, draws=200)
    assert found.conclusion == "inconclusive"
    assert not found.verdict.passed
    assert "agreement" not in {check.kind for check in found.verdict.checks}


@pytest.mark.parametrize(
    ("groups", "size", "words"), [(2001, 5, "2,000 groups"), (3, 3e9, "2,147,483,647")]
)
def test_what_the_programs_cannot_take_is_refused_before_sampling(simulated, groups, size, words):
    engine = simulated("binomial", (groups,), size, {"rate": 0.3, "concentration": 6})
    with pytest.raises(BeyondSamplerError, match=words):
        sample_textbook(engine, None, SamplerSettings(), seed=1, cores=1)
