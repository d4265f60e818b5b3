import numpy as np
import pytest

from partialpool.checks.sensitivity import prior_sensitivity


def assess(posterior):
    table, findings = prior_sensitivity(posterior.engine, posterior.state, 1)
    return table.set_index(["parameter", "of"]), " ".join(f.text for f in findings if f.flagged)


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
    posterior = fit(model, outcome, size)
    table, text = assess(posterior)
    spread = posterior.engine.model.estimands[-1].spread
    assert text.startswith("The prior drives")
    assert table["flagged"][spread, "population"] or "the spread between groups" in text


def test_two_variants_own_estimates_are_safe(fit):
    assert assess(fit("binomial", [100, 130], 1000))[0]["influence"]["theta", "unit"] < 0.5


def test_a_tight_prior_is_named(schools):
    row = assess(schools(mu="normal(0, 0.5)"))[0].loc["overall", "population"]
    assert row["flagged"] and row["prior"] == "mu"


def test_a_bound_that_cuts_the_posterior_is_named(fit):
    effects = np.random.default_rng(1).normal(0, 30, 20)
    posterior = fit("normal", effects, se=np.ones(20), priors={"tau": "uniform(0, 10)"})
    assert "tau presses against the limit of 10" in assess(posterior)[1]


@pytest.mark.parametrize(
    ("parameter", "prior", "moved"),
    [
        ("tau", "normal(0, 2)", {1: "normal(0, 4)", -1: "normal(0, 1)"}),
        ("mu", "normal(0, 2)", {1: "normal(2, 2)", -1: "normal(-2, 2)"}),
    ],
)
def test_reweighting_agrees_with_a_refit(schools, parameter, prior, moved):
    quantity = "overall" if parameter == "mu" else "tau"
    row = assess(schools(**{parameter: prior}))[0].loc[quantity, "population"]
    refit = schools(**{parameter: moved[row["direction"]]})
    wanted = refit.solution.tables.population.set_index("parameter").loc[parameter]
    error = 1.25 * wanted["sd"] / np.sqrt(2500)  # of a median; the weights leave a quarter of draws
    assert abs(row["changed_q50"] - wanted["q50"]) < 4 * error < abs(row["q50"] - wanted["q50"])
