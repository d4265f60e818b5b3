import numpy as np
import pytest
from scipy.special import softmax

from partialpool.checks.prior_changes import as_priors_see, changes_of_priors
from partialpool.checks.sensitivity import prior_sensitivity
from partialpool.engines.multilevel.solution import posterior_draws
from partialpool.tabulation import population_draws
from tests.support.formulas import formula_engine
from tests.support.misfits import outcomes, pupils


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


def far_lines(**priors):
    """Six lines, with x so far from 0 that the centred parameters are unlike the published ones."""
    rng = np.random.default_rng(1)
    table = pupils(rng, 6, 6)
    table["y"] = outcomes("gaussian", table.eval("x + school_u + x * school_slope"), rng)
    engine = formula_engine(
        table.assign(x=table["x"] + 30), formula="y ~ x + (x | school)", priors=priors
    )
    return engine, posterior_draws(engine, 8000, rng, 0.01)


@pytest.mark.parametrize(
    ("name", "prior", "raised", "watched"),
    [
        ("coef[intercept]", "centred normal(0, 0.5)", "centred normal(0.5, 0.5)", "overall"),
        ("coef[x]", "centred normal(0, 0.5)", "centred normal(0.5, 0.5)", "coef[x]"),
        ("tau[intercept|school]", "centred normal(0, 0.8)", "centred normal(0, 1.6)", "spread"),
    ],
)
def test_moving_a_centred_prior_agrees_with_a_refit(name, prior, raised, watched):
    def draws(engine, state):
        spread = as_priors_see(engine, state)["tau[intercept|school]"]
        return (population_draws(engine, state) | {"spread": np.log(spread)})[watched]

    engine, state = far_lines(**{name: prior})
    changes = changes_of_priors(engine, as_priors_see(engine, state))
    (change,) = (own for own in changes if (own.parameter, own.direction) == (name, 1))
    weights, before = softmax(change.log_weights), draws(engine, state)
    refit = draws(*far_lines(**{name: raised}))
    error = np.sqrt(weights**2 @ (before - refit.mean()) ** 2 + refit.var() / len(refit))
    assert abs(weights @ before - refit.mean()) < 4 * error < abs(before.mean() - refit.mean())


def test_a_tight_prior_of_a_formula_is_named():
    table, findings = prior_sensitivity(*far_lines(**{"coef[x]": "centred normal(0, 0.02)"}), 1)
    row = table.set_index(["parameter", "of"]).loc["coef[x]", "population"]
    assert row["flagged"] and row["prior"] == "coef[x]" and findings[0].flagged
