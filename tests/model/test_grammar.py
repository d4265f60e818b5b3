import numpy as np
import pytest
from scipy import stats

from partialpool.errors import UserError
from partialpool.model.priors.density import draw_from_prior, positive_parameter
from partialpool.model.priors.grammar import parse_prior
from tests.support.fitting import engine_of


@pytest.mark.parametrize(
    ("text", "kind", "cure"),
    [
        ("cauchy(0, 1)", "location", r"flat, normal\(mean, sd\)"),
        ("normal(0)", "positive", r"written normal\(mean, sd\)"),
        ("normal(0, inf)", "positive", "finite"),
        ("gamma(2, -1)", "positive", "rate must be above 0"),
        ("uniform(3, 2)", "positive", "lower must be below upper"),
        ("flat", "probability", r"beta\(a, b\)"),
    ],
)
def test_a_bad_prior_names_its_cure(text, kind, cure):
    with pytest.raises(UserError, match=cure):
        parse_prior(text, kind)


def test_printed_defaults_can_be_pasted_back():
    rows = {"outcome": [1.0, 3.3, 2.1, 7.0, 4.4], "group": [0, 0, 1, 1, 1], "x": [1, 2, 3, 4, 7]}
    defaults = engine_of("regression", **rows).priors
    pasted = engine_of("regression", **rows, priors={name: str(p) for name, p in defaults.items()})
    assert pasted.priors == defaults


def test_the_most_specific_key_wins_and_an_unknown_one_is_named():
    rows = {"outcome": [1.0, 3.3, 2.1, 7.0, 4.4], "group": [0, 0, 1, 1, 1], "x": [1, 2, 3, 4, 7]}
    priors = engine_of(
        "regression", **rows, priors={"tau[x]": "flat", "tau": "normal(0, 2)"}
    ).priors
    assert (str(priors["tau[intercept]"]), str(priors["tau[x]"])) == ("normal(0, 2)", "flat")
    with pytest.raises(UserError, match=r"Did you mean 'tau\[x\]'"):
        engine_of("regression", **rows, priors={"tau[y]": "flat"})


@pytest.mark.parametrize(
    "text",
    [
        "uniform(-1, 4)",
        "normal(-1, 2)",
        "student_t(3, 1, 2)",
        "cauchy(0, 2)",
        "exponential(3)",
        "gamma(2, 3)",
        "lognormal(1, 2)",
        "pareto(2, 1.5)",
    ],
)
def test_draws_follow_the_density(text):
    prior, free = parse_prior(text, "positive"), np.linspace(-25, 25, 50_001)
    values, log_density = positive_parameter(prior, free)
    cdf = np.cumsum(np.exp(log_density))
    draws = draw_from_prior(prior, "positive", 5000, np.random.default_rng(1))
    assert stats.kstest(draws, lambda x: np.interp(x, values, cdf / cdf[-1])).pvalue > 1e-3
