import re

import numpy as np
import pytest

from partialpool.checks import replicates
from partialpool.checks.criticism import criticise
from partialpool.model.formula.editing import edited
from tests.support.misfits import cautions, outcomes, posterior, pupils

ONE, THREE = "y ~ x + (1 | school)", "y ~ x + (1 | school/room) + (1 | rater)"
USUAL = "0.5 * x + 0.6 * school_u"


def rows(linear, family="gaussian", **sizes):
    rng = np.random.default_rng(1)
    table = pupils(rng, **sizes)
    return table.assign(y=outcomes(family, table.eval(linear), rng))


def advised(text):
    """The keys that a caution says to use."""
    return dict(re.findall(r"`(formula|family): ([^`]*)`", text)[::-1])


def only(found, topic):
    (text,) = (text for own, text in found if own == topic)
    return text


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "gamma", "poisson", "ordinal"])
def test_a_missing_slope_is_named_and_its_formula_cures_it(family):
    table = rows(f"{USUAL} + 0.8 * x * school_slope", family, schools=12, each=24)
    text = only(cautions(table, formula=ONE, family=family), "missing_slope")
    assert text.startswith("The effect of x differs between groups")
    assert advised(text) == {"formula": "y ~ x + (x | school)"}
    if family in ("gaussian", "lognormal"):
        assert cautions(table, family=family, **advised(text)) == []
    assert cautions(rows(USUAL, family, schools=12), formula=ONE, family=family) == []


@pytest.mark.parametrize(
    ("model", "key", "family"),
    [
        ("normal", "outcome", "gaussian"),
        ("poisson", "events", "poisson"),
        ("logistic", "successes", "binomial"),
    ],
)
def test_keys_are_given_the_formula_for_a_missing_slope(model, key, family):
    keys = {"model": model, key: "y", "group": "school", "covariates": ["x"]}
    sizes = {"schools": 10, "each": 60}
    text = only(
        cautions(rows(f"{USUAL} + 1.2 * x * school_slope", family, **sizes), **keys),
        "missing_slope",
    )
    wanted = {"formula": "y ~ x + (x | school)", "family": family}
    assert {"family": "gaussian"} | advised(text) == wanted
    assert text.endswith(f"in place of `model`, `{key}` and `covariates`.")
    assert cautions(rows(USUAL, family, **sizes), **keys) == []


@pytest.mark.system
def test_a_regression_is_told_of_a_category_whose_effect_varies():
    table = rows(f"{USUAL} + 0.5 * x * school_slope + 2 * (arm == 'a') * school_u")
    keys = {"model": "regression", "outcome": "y", "group": "school", "varying": "x"}
    text = only(cautions(table, **keys, covariates=["arm"], correlated=False), "missing_slope")
    assert advised(text) == {"formula": "y ~ x + arm + (x + arm || school)"}


@pytest.mark.parametrize(
    ("factor", "bars"),
    [
        ("school", "(x | school) + (1 | school:room) + (1 | rater)"),
        ("rater", "(1 | school) + (1 | school:room) + (x | rater)"),
    ],
)
def test_the_slope_is_given_to_the_factor_that_has_it(factor, bars):
    table = rows(f"{USUAL} + 0.4 * room_u + rater_u + x * {factor}_slope")
    assert advised(only(cautions(table, formula=THREE), "missing_slope")) == {
        "formula": f"y ~ x + {bars}"
    }


def test_unequal_noise_and_a_wild_row_are_no_slope():
    table = rows("0 * x")
    table["y"] *= np.exp(0.6 * table["school_slope"] + 0.4 * table["x"].abs())
    table.loc[table["x"].idxmax(), "y"] += 40
    assert {topic for topic, _ in cautions(table, formula=ONE)} == {"fit"}


def test_each_factor_has_its_checks_and_more_of_them_need_more_evidence():
    fit = posterior(rows(f"{USUAL} + 0.4 * room_u + rater_u"), formula=THREE)
    found = criticise(*fit, 1)
    assert not any(finding.flagged for finding in found.sentences)
    assert (
        {*found.checks["factor"]} == {*found.trends["factor"]} == {"school", "school:room", "rater"}
    )
    assert found.replicated.shape == (len(found.checks), 1999)


@pytest.mark.parametrize(
    ("more", "formula", "said"),
    [
        ("8 * (room == 'ro7')", THREE, "levels of school:room, “sc2:ro7” is higher"),
        ("0.5 * x ** 2", ONE, "`formula: y ~ x + I(x^2) + (1 | school)`"),
        ("0.3 * x ** 3", "y ~ poly(x, 2) + (1 | school)", "poly(x, 2) + I(x^3)"),
        ("room_u", ONE, "(1 | school) + (1 | school:COLUMN)"),
        ("2 * school_u", "y ~ x + (1 | room)", "(1 | room) + (1 | COLUMN)"),
    ],
)
def test_a_broken_assumption_is_named(more, formula, said):
    assert any(said in text for _, text in cautions(rows(f"{USUAL} + {more}"), formula=formula))


def test_skew_is_sent_to_the_logarithm_and_that_cures_it():
    table = rows(USUAL, "lognormal")
    (text,) = (text for _, text in cautions(table, formula=ONE) if "trail" in text and "`" in text)
    assert advised(text) == {"formula": ONE, "family": "lognormal"}
    assert cautions(table, **advised(text)) == []


def test_extra_zeros_come_first_with_a_formula_that_fits():
    table = rows(f"1 + {USUAL}", "poisson")
    table["y"] *= np.arange(len(table)) % 4 > 0
    text = cautions(table, formula=ONE, family="poisson")[0][1]
    assert text.startswith("More rows have a count of zero")
    assert posterior(table, **advised(text))[0].data.outcome.sum() == (table["y"] > 0).sum()


def test_odds_that_are_not_proportional_are_named():
    table = rows(USUAL, "ordinal", each=30)
    table["y"] = np.where(table["y"] > 2, 3 + (table["x"] + table["rater_u"] / 2 < 0), table["y"])
    text = only(cautions(table, formula=ONE, family="ordinal"), "fit")
    assert "the effect of x on the step from “3” to “4”" in text
    assert advised(text) == {"formula": "I(y > 3) ~ x + (1 | school)", "family": "binomial"}


def test_estimates_that_vary_more_than_their_errors_are_told_both_cures():
    table = rows(USUAL, each=6).assign(se=0.3, ROW=np.arange(120))
    text = only(cautions(table, formula=ONE, se="se"), "fit")
    assert "`dispersion: true`" in text
    assert cautions(table, formula=ONE, se="se", dispersion=True) == []
    assert cautions(table, se="se", **advised(text)) == []


def test_a_trend_in_another_factors_trait_or_in_slopes_gets_its_formula():
    table = rows(f"{USUAL} + x * school_slope + room_u")
    keys = {
        "formula": "y ~ x + (x | school) + (1 | room)",
        "check_trend": ["school_slope", "room_u"],
    }
    formulas = {advised(text).get("formula") for _, text in cautions(table, **keys)}
    bars = "(x | school) + (1 | room)"
    assert {
        f"y ~ x + school_slope + x:school_slope + {bars}",
        f"y ~ x + room_u + {bars}",
    } <= formulas


def test_a_sample_of_the_rows_still_shows_a_slope(monkeypatch):
    monkeypatch.setattr(replicates, "MOST_ROWS", 1000)
    table = rows(f"{USUAL} + rater_u + x * rater_slope", each=150)
    found = criticise(*posterior(table, formula=THREE), 1)
    assert any("% of the rows" in finding.text for finding in found.sentences)
    assert any("(x | rater)" in finding.text for finding in found.sentences)


def test_a_users_names_stay_text():
    table = rows(f"{USUAL} + rater_u + x * rater_slope").rename(
        columns={"x": "{x} 1", "rater": "{r}"}
    )
    found = criticise(*posterior(table, formula="y ~ `{x} 1` + (1 | school) + (1 | `{r}`)"), 1)
    assert "of {x} 1 differs between levels of {r}," in found.sentences[0].text
    assert "(`{x} 1` | `{r}`)" in found.sentences[0].text
    described = [text.format(group="a", groups="b") for text in found.checks["description"]]
    assert "sd of the residuals of the levels of {r}" in described


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("y ~ (1 | g)", "y ~ z + (w | g)"),
        ("y ~ (0 + a || g) - 1 + a", "y ~ - 1 + a + z + (0 + a + w || g)"),
        (
            "cbind(k, n - k) ~ (a + b)^2 + offset(o) + (1 | g) + (0 + a | g)",
            "cbind(k, n - k) ~ (a + b)^2 + offset(o) + z + (w | g) + (0 + a | g)",
        ),
    ],
)
def test_a_formula_keeps_its_terms_when_it_gains_one(formula, wanted):
    assert edited(formula, shared=["z"], slopes={0: ["w"]}) == wanted
