import numpy as np
import pytest

from partialpool.checks import replicates
from partialpool.checks.criticism import criticise
from partialpool.model.design import Predictor

GROUP = np.repeat(np.arange(30), 10)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def criticism_of(posterior):
    return criticise(posterior.engine, posterior.state, 1)


def flags(posterior):
    """The flagged checks and trends, and their sentences."""
    found = criticism_of(posterior)
    checks = found.checks.query("flagged")
    names = {*zip(checks["scope"], checks["statistic"], strict=True)}
    names |= {*found.trends.query("flagged")["against"]}
    return names, " ".join(finding.text for finding in found.sentences if finding.flagged)


def test_data_from_the_model_raise_no_flag(any_engine):
    found = criticism_of(any_engine)
    assert not any(finding.flagged for finding in found.sentences)
    assert {finding.topic for finding in found.sentences} == {"fit", "exchangeability"}
    assert found.replicated.shape == (len(found.checks), 999)
    assert np.isfinite(found.replicated).all() and len(found.checks) >= 5


def test_an_outlying_group_is_named(fit, rng):
    effects = rng.normal(size=40)
    effects[17] = -12
    names, text = flags(fit("normal", effects, se=np.full(40, 0.5)))
    assert ("between groups", "lowest") in names and "“g17” is lower" in text


def test_two_kinds_of_group_are_noticed(fit, rng):
    rates = rng.choice([0.2, 0.6], 60)
    names, text = flags(fit("binomial", rng.binomial(200, rates), 200))
    assert ("between groups", "tails") in names and "two kinds" in text


def test_groups_that_never_report_are_noticed(fit, rng):
    events = rng.poisson(20, 300) * (rng.random(300) < 0.7)
    assert ("between groups", "zeros") in flags(fit("poisson", events))[0]


def test_overstated_standard_errors_are_noticed(fit, rng):
    names, text = flags(fit("normal", rng.normal(0, 0.3, 30), se=np.ones(30)))
    assert ("between groups", "spread") in names and "more alike" in text


def test_rows_that_vary_more_than_binomial_are_noticed(fit, rng):
    successes = rng.binomial(100, rng.beta(10, 20, len(GROUP)))
    assert ("within groups", "spread") in flags(fit("binomial", successes, 100, GROUP))[0]


def test_rows_with_too_many_zeros_are_noticed(fit, rng):
    events = rng.poisson(5, len(GROUP)) * (rng.random(len(GROUP)) < 0.7)
    assert ("within groups", "zeros") in flags(fit("poisson", events, group=GROUP))[0]


def test_a_wrong_known_sd_a_wild_row_and_unequal_noise_are_noticed(fit, rng):
    level, noise = rng.normal(size=30)[GROUP], rng.normal(size=len(GROUP))
    wrong_sd = fit("normal", level + noise, group=GROUP, known_sd=0.6)
    assert flags(wrong_sd)[0] == {("within groups", "spread")}
    wild = level + noise + 10 * (np.arange(len(GROUP)) == 123)
    assert "A row of “g12” is too far above" in flags(fit("normal", wild, group=GROUP))[1]
    unequal = level + noise * np.where(GROUP % 2, 1, 3)
    assert ("within groups", "unequal_spread") in flags(fit("normal", unequal, group=GROUP))[0]


def test_a_curve_fitted_as_a_line_is_named(fit, rng):
    day = np.tile(np.arange(10.0), 30)
    outcome = rng.normal(size=30)[GROUP] + 0.06 * day**2 + rng.normal(size=len(GROUP))
    names, text = flags(fit("regression", outcome, group=GROUP, varying=Predictor("day", day, 4.5)))
    assert ("within groups", "curvature") in names and "effect of day is not a straight" in text


def test_planted_trends_are_named(fit, rng):
    year, noise = rng.permutation(40) + 1980.0, rng.normal(size=40)
    traits = {"year": np.where(np.arange(40) < 3, np.nan, year), "idle": rng.normal(size=40)}
    names, text = flags(fit("normal", noise - 0.1 * year, se=np.ones(40), traits=traits))
    assert names == {"year"} and "fall with year" in text
    assert flags(fit("normal", noise + 0.1 * np.arange(40), se=np.ones(40)))[0] == {"file order"}
    se = rng.uniform(0.1, 1, 40)
    names, text = flags(fit("normal", se * (noise / 2 + 3), se=se))
    assert "group size" in names and "small studies" in text


def test_a_trend_that_a_covariate_explains_is_not_flagged(fit, rng):
    year = np.arange(40.0)
    outcome, covariates = 0.3 * year + rng.normal(0, 1.5, 40), (Predictor("year", year, 19.5),)
    posterior = fit("normal", outcome, se=np.ones(40), covariates=covariates, traits={"year": year})
    assert not flags(posterior)[0]


def test_a_file_sorted_by_its_outcome_is_not_held_against_the_model(rats):
    found = criticism_of(rats)
    order = found.trends.set_index("against").loc["file order"]
    assert order["correlation"] > 0.9 and order["sorted_file"] and not order["flagged"]
    assert any("sorted by its outcome" in f.text and not f.flagged for f in found.sentences)


def test_two_groups_and_empty_groups_are_handled(fit):
    found = criticism_of(fit("binomial", [3, 0, 9], np.array([20, 0, 30])))
    assert found.trends.empty and "so few groups" in found.sentences[0].text


def test_many_rows_are_sampled_and_misfit_still_shows(fit, rng, monkeypatch):
    monkeypatch.setattr(replicates, "MOST_ROWS", 600)
    group = rng.permutation(np.repeat(np.arange(30), 200))
    posterior = fit("normal", rng.normal(size=30)[group] + rng.exponential(size=6000), group=group)
    found = criticism_of(posterior)
    assert "skewness" in set(found.checks.query("flagged")["statistic"])
    assert any("% of the rows" in finding.text for finding in found.sentences)
    rows = replicates.choose_rows(posterior.engine, rng).rows
    assert rows.group_count == 30 and abs(rows.row_count - 600) < 4 * np.sqrt(600)


def test_a_bend_in_a_patients_risk_is_named(fit, rng):
    group, age = np.repeat(np.arange(8), 200), rng.integers(-2, 3, 1600) * 1.0
    died = rng.random(1600) < 0.1 + 0.1 * age**2
    posterior = fit("logistic", died, group=group, covariates=(Predictor("age", age),))
    assert flags(posterior)[0] == {("within groups", "curvature")}
