"""A formula's held-out scores, against dense algebra, quadrature and the keys' engines."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from partialpool.compare.assessment import assess
from partialpool.compare.formulas import left_out as leaving
from partialpool.compare.formulas.left_out import Levels, Rows, row_constants
from partialpool.compare.formulas.variants import variant_of
from partialpool.compare.model_scores import model_score
from partialpool.engines.analytic.solution import solve
from partialpool.engines.multilevel.solution import posterior_draws
from partialpool.report.index import Summary, index_page
from tests.support.formulas import formula_engine


def assessed(table, **keys):
    engine = formula_engine(table, **keys)
    return SimpleNamespace(engine=engine, pooling=assess(engine, solve(engine, 1, 0.01), 1))


def compared(**fits):
    """The index's text, with single spaces."""
    blank = Summary(passed=True, verdict="", subject="", sentences=[], cautions=0)
    summaries = {name: blank | {"score": model_score([fit])} for name, fit in fits.items()}
    return " ".join(index_page(summaries).split())


@pytest.fixture(scope="module")
def pupils():
    rng = np.random.default_rng(1)
    room = np.sort(np.append(np.arange(24), rng.integers(0, 24, 96)))
    school, rater, x = room // 3, rng.integers(0, 7, 120), rng.normal(size=120)
    linear = rng.normal(0, 0.4, 8)[school] + rng.normal(0, 0.6, 24)[room] + 0.3 * x
    linear += rng.normal(0, 0.2, 7)[rater]
    columns = {"school": school, "room": room, "rater": rater, "x": x}
    return pd.DataFrame(columns | {"y": np.exp(linear + rng.normal(0, 0.4, 120))})


@pytest.mark.parametrize("factor", [0, 1, 2, None])
def test_given_the_scales_measurements_are_scored_exactly(pupils, factor):
    formula = "y ~ x + (x | school) + (1 | room) + (1 | rater)"
    engine = formula_engine(pupils, formula=formula, family="lognormal")
    values, layout = engine.scales.at(np.array([[0.3, -0.5, 0.2, -0.4, 0.1, 0.6]])), engine.layout
    precision = engine.prior[:-1, :-1]
    covariance = layout.fixed @ np.linalg.solve(precision, layout.fixed.T)
    covariance += values.own[0, 0] ** 2 * np.eye(120)
    for term, root in zip(layout.terms, values.roots, strict=True):
        scaled = term.columns @ root[0]
        covariance += scaled @ scaled.T * (term.index[:, None] == term.index)
    left = engine.residuals - layout.fixed @ np.linalg.solve(precision, engine.prior[:-1, -1])

    variant = variant_of(engine)
    left_out = Rows(variant) if factor is None else Levels(variant, factor, tails=True)
    groups = np.unique(left_out.index)
    found = left_out.predict(values, groups)
    scores = found.log_score[0] + row_constants(variant, values, left_out.index)
    for group in groups[:12]:
        own = left_out.index == group
        gain = np.linalg.solve(covariance[~own][:, ~own], covariance[~own][:, own]).T
        mean, spread = gain @ left[~own], covariance[own][:, own] - gain @ covariance[~own][:, own]
        expected = stats.multivariate_normal.logpdf(left[own], mean, spread)
        assert scores[group] == pytest.approx(expected - np.log(pupils["y"][own]).sum(), abs=1e-7)
        if factor is not None:
            weights = np.ones(own.sum())
            if factor == 0:  # a school's rooms are weighted by their precisions
                rooms = pupils["room"][own].to_numpy()
                weights /= (
                    values.own[0, 0] ** 2 + values.roots[1].item() ** 2 * np.bincount(rooms)[rooms]
                )
            below = stats.norm.cdf(
                weights @ (left[own] - mean) / np.sqrt(weights @ spread @ weights)
            )
            assert found.below[0, group, 0] == pytest.approx(below, abs=1e-8)


def test_measurements_agree_with_the_keys_and_show_an_outlier():
    rng = np.random.default_rng(2)
    group = np.arange(60) // 5
    y = np.append(5, rng.normal(0, 0.5, 11))[group] + rng.normal(0, 0.5, 60)
    table, priors = (
        pd.DataFrame({"g": group, "y": y}),
        {"tau": "normal(0, 2)", "sigma": "normal(0, 2)"},
    )
    keys = assessed(
        table, model="normal", group="g", outcome="y", priors=priors | {"mu": "normal(0, 5)"}
    )
    formula = assessed(table, formula="y ~ (1 | g)", priors=priors | {"coef": "normal(0, 5)"})
    expected, found = (fit.pooling.held_out for fit in (keys, formula))
    assert list(found.outliers["group"]) == list(expected.outliers["group"]) == ["0"]
    assert found.groups["route"][0] == "refitted"
    # The sampled integrals have a standard error of up to 0.005.
    for column in ("log_score", "log_score_complete"):
        np.testing.assert_allclose(found.groups[column], expected.groups[column], atol=0.02)
    z = [stats.norm.ppf(own.groups["p_below"]) for own in (found, expected)]
    np.testing.assert_allclose(*z, rtol=0.02, atol=0.01)
    assert "not clearly above" in compared(keys=keys, formula=formula)


def test_yes_and_no_are_scored_as_quadrature_scores_them():
    rng = np.random.default_rng(3)
    sizes = rng.integers(3, 40, 14)
    group = np.arange(14).repeat(sizes)
    y = (rng.random(len(group)) < special.expit(rng.normal(-1, 1, 14))[group]).astype(int)
    table, events = pd.DataFrame({"g": group, "y": y}), np.bincount(group, y)
    priors = {"tau": "normal(0, 1.5)", "coef": "normal(0, 2)"}
    fit = assessed(table, formula="y ~ (1 | g)", family="binomial", priors=priors)
    held = fit.pooling.held_out

    mu, tau = (own.ravel() for own in np.meshgrid(np.linspace(-5, 3, 65), np.arange(0.03, 5, 0.06)))
    z = np.linspace(-6, 6, 121)
    risk, weights = special.expit(mu[:, None] + tau[:, None] * z), special.softmax(-(z**2) / 2)

    def chance(events, size):
        """Of these outcomes in one order, at each point of the grid."""
        return risk**events * (1 - risk) ** (size - events) @ weights

    each = np.array([chance(*own) for own in zip(events, sizes, strict=True)])
    posterior = each.prod(axis=0) * stats.norm.pdf(mu, 0, 2) * stats.norm.pdf(tau, 0, 1.5)
    for at, (count, size) in enumerate(zip(events, sizes, strict=True)):
        rest, row = posterior / each[at], held.groups.iloc[at]
        # Expectation propagation errs by about 0.01 here, and the nodes by as much.
        assert row["log_score"] == pytest.approx(np.log(posterior.sum() / rest.sum()), abs=0.05)
        lower = special.bdtr(count, size, risk) - stats.binom.pmf(count, size, risk) / 2
        below = rest @ lower @ weights / rest.sum()
        assert stats.norm.ppf(row["p_below"]) == pytest.approx(stats.norm.ppf(below), abs=0.3)
        first = np.flatnonzero(group == at)[0]
        others = rest @ chance(count - y[first], size - 1)
        assert held.by_row[first] == pytest.approx(np.log(posterior.sum() / others), abs=0.02)

    common = special.expit(line := np.linspace(-3, 1, 801))
    shared = common[:, None] ** events * (1 - common[:, None]) ** (sizes - events)
    posterior = shared.prod(axis=1) * stats.norm.pdf(line, 0, 2)
    expected = np.log(posterior.sum() / (posterior @ (1 / shared)))
    np.testing.assert_allclose(held.groups["log_score_complete"], expected, atol=0.05)

    keys = assessed(table, model="logistic", group="g", successes="y")
    columns = ["size", "crude_rate", "observed", "expected"]
    np.testing.assert_allclose(*(own.pooling.adjustment[columns] for own in (fit, keys)), rtol=1e-6)
    scores = [model_score([own]) for own in (keys, fit)]
    assert [scores[0][part] == scores[1][part] for part in ("rows", "groups")] == [True, True]
    np.testing.assert_allclose(scores[0]["folds"], scores[1]["folds"], atol=0.3)  # priors differ


def test_a_level_without_which_flat_priors_fail_has_no_score():
    table = pd.DataFrame({"g": np.arange(12) // 4, "y": np.arange(12) // 4 + np.sin(np.arange(12))})
    held = assessed(table, formula="y ~ (1 | g)", priors={"coef": "flat", "tau": "flat"})
    assert set(held.pooling.held_out.groups["route"]) == {"improper"}
    assert held.pooling.held_out.scored == 0


def test_the_index_compares_across_factors_and_families(pupils):
    nested = assessed(pupils, formula="y ~ x + (1 | school/room)", family="lognormal")
    schools = assessed(pupils, formula="y ~ x + (1 | school)", family="lognormal")
    text = compared(nested=nested, schools=schools)
    assert "“nested” clearly predicts best. The rows of each school were left out" in text

    rooms = assessed(pupils, model="normal", group="room", outcome="y", covariates=["x"])
    text = compared(nested=nested, rooms=rooms)
    assert "“nested” clearly predicts best. The rows of each school:room were left out" in text

    raters = assessed(pupils, formula="y ~ x + (1 | rater)", family="gamma")
    text = compared(nested=nested, schools=schools, raters=raters)
    assert "“nested” clearly predicts best. Each row was left out" in text
    assert "cannot be compared" not in text
    assert "“schools” and “rooms” have the same rows in" in compared(schools=schools, rooms=rooms)


@pytest.mark.parametrize("family", ["gamma", "poisson", "negative_binomial", "ordinal"])
def test_a_rows_scores_over_all_its_outcomes_sum_to_1(family):
    """So nothing is missing that would tilt a comparison of families."""
    rng = np.random.default_rng(6)
    y = np.minimum(rng.poisson(np.exp(rng.normal(0.3, 0.3, 8)).repeat(6)), 3).astype(float)
    table = pd.DataFrame({"g": np.arange(48) // 6, "y": y + 0.5 * (family == "gamma")})
    outcomes = np.arange(4.0 if family == "ordinal" else 14.0)
    widths = np.ones(len(outcomes))
    if family == "gamma":
        outcomes = np.exp(np.linspace(-3.5, 2.8, 14))
        widths = outcomes * np.log(outcomes[1] / outcomes[0])
    keys = {"dispersion": False} if family == "poisson" else {}
    found = []
    for outcome in outcomes:
        table.loc[0, "y"] = outcome
        engine = formula_engine(table, formula="y ~ (1 | g)", family=family, **keys)
        values = engine.scales.at(np.zeros((1, len(engine.coordinates))))
        own = np.full(values.own.shape, 1.5 if family == "ordinal" else 4.0)
        values = type(values)(values.published, own, [np.full((1, 1, 1), 0.3)], values.log_prior)
        variant = variant_of(engine)
        variant.start = variant.peak(values, np.zeros((1, len(variant.kept))))[1]
        rows = Rows(variant)
        score = rows.predict(values, np.array([0])).log_score[0, 0]
        found.append(score + row_constants(variant, values, rows.index)[0])
    assert np.exp(found) @ widths == pytest.approx(1, abs=0.01)


@pytest.mark.system
def test_nested_counts_are_scored_as_a_fit_without_them_predicts():
    rng = np.random.default_rng(7)
    ward, x = np.arange(84) // 4, rng.normal(size=84)
    linear = rng.normal(0, 0.6, 7)[ward // 3] + rng.normal(0, 0.6, 21)[ward] + 0.4 * x
    table = pd.DataFrame(
        {"site": ward // 3, "ward": ward, "x": x, "y": rng.poisson(np.exp(linear))}
    )
    keys = {"formula": "y ~ x + (1 | site/ward)", "family": "poisson", "dispersion": False}
    keys["priors"] = {"coef": "normal(0, 2)", "tau": "normal(0, 1)"}
    scores = assessed(table, **keys).pooling.held_out.groups["log_score"]
    for site in (scores.idxmin(), scores.idxmax()):
        own = table["site"] == site
        state = posterior_draws(formula_engine(table[~own], **keys), 20_000, rng, 0.015)
        shift = state["coef[intercept]"] + rng.normal(0, state["tau[intercept|site]"])
        linear = shift[:, None] + np.outer(state["coef[x]"], x[own])
        z, y = np.linspace(-4, 4, 17), table["y"][own].to_numpy()
        means = np.exp(linear + z[:, None, None] * state["tau[intercept|site:ward]"][:, None])
        by_ward = stats.poisson.pmf(y, means).reshape(17, -1, 3, 4).prod(axis=3)
        chances = np.tensordot(special.softmax(-(z**2) / 2), by_ward, 1).prod(axis=1)
        # The draws are resampled from about 4,000 effective ones, and the score has its own error.
        error = np.hypot(chances.std() / chances.mean() / np.sqrt(4000), 0.01)
        assert scores[site] == pytest.approx(np.log(chances.mean()), abs=4 * error)


@pytest.mark.system
def test_levels_too_large_for_a_matrix_get_the_same_answers(pupils, monkeypatch):
    keys = {"formula": "y ~ x + (1 | school/room)", "family": "lognormal"}
    expected = assessed(pupils, **keys).pooling.held_out.groups
    monkeypatch.setattr(leaving, "_LARGEST", 0)
    found = assessed(pupils, **keys).pooling.held_out.groups
    assert set(found["route"]) == {"refitted"}
    for column in ("log_score", "log_score_complete", "p_below"):
        np.testing.assert_allclose(found[column], expected[column], atol=0.03)


def test_the_index_prefers_the_negative_binomial_for_overdispersed_counts():
    rng = np.random.default_rng(8)
    group = np.arange(40) // 5
    y = rng.poisson(rng.gamma(1, 10 * np.exp(rng.normal(0, 0.3, 8))[group]))
    table = pd.DataFrame({"g": group, "y": y})
    text = compared(
        keys=assessed(table, model="poisson", group="g", events="y", dispersion=False),
        plain=assessed(table, formula="y ~ (1 | g)", family="poisson", dispersion=False),
        dispersed=assessed(table, formula="y ~ (1 | g)", family="negative_binomial"),
    )
    assert "“dispersed” clearly predicts best. The rows of each g were left out" in text
    assert text.count("clearly worse") == 2
