import numpy as np
import pytest

from partialpool.checks.sensitivity import prior_sensitivity


def assess(posterior):
    table, findings = prior_sensitivity(posterior.engine, posterior.state, 1)
    return table.set_index("quantity"), " ".join(f.text for f in findings if f.flagged)


def test_the_ordinary_examples_are_not_driven_by_their_priors(rats, schools):
    for posterior in (rats, schools(), schools(mu="flat", tau="flat")):
        assert assess(posterior)[1] == ""


def test_no_family_is_on_ordinary_data(any_engine):
    assert assess(any_engine)[1] == ""


@pytest.mark.parametrize(
    ("model", "outcome", "size"),
    [
        ("binomial", [100, 130], 1000),
        ("binomial", [100, 300], 1000),
        ("poisson", [10, 20], 5),
        ("binomial", [0] * 10, 20),
        ("binomial", [20] * 10, 20),
        ("poisson", [0] * 10, 20),
        ("logistic", [0] * 10, 20),
    ],
)
def test_two_groups_or_all_zeros_leave_the_prior_in_charge(fit, model, outcome, size):
    text = assess(fit(model, outcome, size))[1]
    assert text.startswith("The prior drives") and "the spread between groups" in text


def test_two_variants_own_estimates_are_said_to_be_safe(fit):
    assert "own estimates depend on it much less" in assess(fit("binomial", [100, 130], 1000))[1]


def test_a_tight_prior_is_named(schools):
    table, text = assess(schools(mu="normal(0, 0.5)"))
    assert table["flagged"]["the overall level"] and "the prior on mu" in text


def test_a_bound_that_cuts_the_posterior_is_named(fit):
    effects = np.random.default_rng(1).normal(0, 30, 20)
    posterior = fit("normal", effects, se=np.ones(20), priors={"tau": "uniform(0, 10)"})
    assert "tau presses against the limit of 10" in assess(posterior)[1]


@pytest.mark.parametrize(
    ("parameter", "prior", "moved"),
    [
        ("tau", "normal(0, 2)", {"multiplied": "normal(0, 4)", "divided": "normal(0, 1)"}),
        ("mu", "normal(0, 2)", {"raised": "normal(2, 2)", "lowered": "normal(-2, 2)"}),
    ],
)
def test_reweighting_agrees_with_a_refit(schools, parameter, prior, moved):
    quantity = "the overall level" if parameter == "mu" else "the spread between groups"
    row = assess(schools(**{parameter: prior}))[0].loc[quantity]
    refit = schools(**{parameter: moved[row["change"].split()[0]]})
    wanted = refit.solution.tables.population.set_index("parameter").loc[parameter]
    error = 1.25 * wanted["sd"] / np.sqrt(2500)  # of a median; the weights leave a quarter of draws
    assert abs(row["changed_q50"] - wanted["q50"]) < 4 * error < abs(row["q50"] - wanted["q50"])
