"""Whether the report of a formula says the right things, in the right order."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from partialpool.figures.curves import curves_of
from partialpool.figures.view import FitView
from partialpool.report.page import opening
from tests.report.conftest import formula_record
from tests.support.formulas import table_of

QUICK = {"sampler": {"draws": 1000}}


def view_of(record):
    return FitView(record.analysis, next(record.fits()))


def test_nested_factors_each_get_their_share_and_their_section(publish):
    page = publish(formula_record("Pastes"), figures=True)
    answer = page.text("answer")
    assert answer.startswith("Across 30 casks in 10 batches, the overall mean “strength” is 60.")
    assert "do not show clearly that the batches differ" in answer
    assert "The casks really differ within their batches" in answer
    assert re.search(r"lies between batches, 7\d% .*? between casks and .*? between rows", answer)
    assert {"variance", "nesting", "forest", "forest_factor2"} <= set(page.figures)
    assert [len(next(page.tables(own))) for own in ("groups", "groups_factor2")] == [10, 30]
    assert "the model was strength ~ (1 | batch/cask)." in page.text("computation")
    assert "a centred one holds for" in page.text("computation")


def test_the_spread_of_means_is_not_that_of_intercepts():
    view = view_of(formula_record("BodyWeight"))
    state, time = view.sample.state, table_of("BodyWeight")["Time"].mean()
    level, slope = state["tau[intercept|Rat]"], state["tau[Time|Rat]"] * time
    sd = np.sqrt(level**2 + slope**2 + 2 * state["rho[intercept,Time|Rat]"] * level * slope)
    assert view.spread(view.headline) == pytest.approx(np.quantile(sd, [0.5, 0.025, 0.975]))
    assert view.spread(view.quantities[0]) == view.parameter("tau[Time|Rat]")
    assert view.parameters["tau[intercept|Rat]"].words == "spread between rats where “Time” is 0"
    assert view.parameters["coef[Time:Diet=2]"].words == "effect for “Time” × “Diet” = “2”"


def test_treatment_by_time_opens_with_each_treatments_slope(publish):
    record = formula_record("BodyWeight", focus="Diet")
    page, (first, second, third, *_) = publish(record), opening(record)["paragraphs"]
    assert first.startswith("In “Diet”, “2” in place of “1” changes the mean “weight” by 22")
    assert "A joint test finds that the categories differ" in first
    # In a balanced design, they are the means of the rats' own least-squares slopes.
    table = table_of("BodyWeight")
    own = [np.polyfit(rows["Time"], rows["weight"], 1)[0] for _, rows in table.groupby("Diet")]
    said = [float(text) for text in re.findall(r"(\S+) \([^)]*\) where", second)]
    assert said == pytest.approx(own, abs=0.011)
    assert third.startswith("Each rat has one value of “Diet”")
    assert page.summary["headline"] == page.summary["sentences"][0] == first


def test_fitted_lines_of_a_logged_outcome_run_through_its_rows():
    view = view_of(formula_record("sleepstudy, logged"))
    curves, table = curves_of(view, view.groups.units, "Days"), table_of("sleepstudy, logged")
    assert sorted(curves.y) == pytest.approx(sorted(table["Reaction"]))
    lines = zip(curves.along, curves.heights["hierarchical"], strict=True)
    fitted = np.concatenate(
        [np.interp(curves.x[curves.cell == k], *own) for k, own in enumerate(lines)]
    )
    assert 0.85 < np.log(curves.y / fitted).std() / view.parameter("sigma").middle < 1
    assert np.ptp(curves.heights["typical"], axis=0).max() < 1e-9


def test_ratings_come_with_each_categorys_probability(publish):
    page = publish(formula_record("wine"))
    said = re.search(r"overall probabilities are: (.*?%)\. ", page.text("answer"))[1]
    assert sum(map(float, re.findall(r"([\d.]+)%", said))) == pytest.approx(100, abs=3)
    assert "In “temp”, “warm” in place of “cold” changes the mean “rating” by 1.1" in page.text(
        "answer"
    )
    assert list(list(page.tables("groups"))[-1]) == ["judge", *"12345"]
    meanings = page.table("Meaning").set_index("Parameter")["Meaning"]
    assert meanings["cut[2]"].startswith("Log odds of “2” or lower where “temp” is “cold”")


def test_a_nested_meta_analysis_reads_as_one(analyse, publish):
    rng, study = np.random.default_rng(1), np.arange(14).repeat(3)
    se = np.geomspace(0.05, 0.6, 14)[study]
    y = 3 * se + rng.normal(0, 0.1, 14)[study] + rng.normal(0, np.hypot(0.1, se))
    table = pd.DataFrame({"study": study, "es": range(42), "y": y, "se": se})
    page = publish(analyse(table, formula="y ~ (1 | study/es)", se="se", **QUICK))
    answer = page.text("answer")
    assert page.summary["subject"].startswith("Meta-analysis")
    assert answer.startswith("Across 42 estimates in 14 studies") and "in sampling error" in answer
    assert "But small studies report higher values" in answer and "Egger's" in page.text("fit")
    spans = re.findall(
        r"a new (study|estimate in a new study), expect .*? of (\S+) to (\S+)", answer
    )
    outer, inner = (float(high) - float(low.replace("−", "-")) for _, low, high in spans)
    assert inner > outer


def _trial(rng):
    centre, treated = np.arange(12).repeat(2), np.tile([0, 1], 12)
    logits = rng.normal(-0.6, 0.5, 12)[centre] + treated * rng.normal(-0.8, 0.4, 12)[centre]
    arm = np.where(treated, "drug", "control")
    died = rng.binomial(150, expit(logits))
    return pd.DataFrame({"centre": centre, "arm": arm, "n": 150, "died": died})


@pytest.mark.system
def test_a_varying_treatment_opens_with_its_effect_its_spread_and_a_new_centre(analyse, publish):
    keys = {"formula": "died ~ arm + (arm | centre)", "family": "binomial", "trials": "n"}
    record = analyse(_trial(np.random.default_rng(1)), **keys, focus="arm", **QUICK)
    page, (first, second, *_) = publish(record, figures=True), opening(record)["paragraphs"]
    assert first.startswith("With “arm” “drug” in place of “control”, the rate of “died” is ")
    assert "percentage points" in first and "The change is a fall" in first
    assert re.search(
        "odds ratio of “died”.* differ in odds ratio.* In a new centre, expect a true odds ratio"
        ".* The chance of a fall there",
        second,
    )
    assert page.figures["forest_slope1"].section == page.figures["effects"].section == "effects"


def test_an_overview_leads_with_the_focus_of_each_value(analyse, publish):
    rng, rows = np.random.default_rng(1), np.arange(96)
    table = pd.DataFrame({"site": rows % 6, "arm": np.where(rows // 6 % 2, "b", "a")})
    table["scale"] = np.where(rows < 48, "pain", "sleep")
    is_moved = (table["arm"] == "b") & (table["scale"] == "pain")
    noise = np.tile(rng.normal(size=48), 2)
    noise -= pd.Series(noise).groupby(table["arm"]).transform("mean")
    table["y"] = table["site"] - 3.0 * is_moved + noise
    keys = {"model": "normal", "outcome": "y", "group": "site", "covariates": "arm"}
    page = publish(analyse(table, **keys, focus="arm", by="scale", **QUICK))
    assert page.summary["headline"].startswith(
        "In “arm”, “b” in place of “a” clearly lowers the mean: “pain” (−3.0"
    )
    effects = next(page.tables())["Effect"].str.replace("−", "-").astype(float)
    assert list(effects) == pytest.approx([-3, 0], abs=0.02)


@pytest.mark.system
def test_several_slopes_each_get_a_forest_plot_and_a_table(analyse, publish):
    rng, site = np.random.default_rng(1), np.arange(10).repeat(12)
    x, z = rng.normal(size=(2, len(site)))
    level, of_x, of_z = rng.normal(size=(3, 10))[:, site]
    y = level + (2 + of_x) * x + of_z * z + rng.normal(0, 0.5, len(site))
    keys = {"model": "regression", "outcome": "y", "group": "site", "varying": ["x", "z"]}
    table = pd.DataFrame({"site": site, "x": x, "z": z, "y": y})
    page = publish(analyse(table, **keys, correlated=False, focus="x", **QUICK), figures=True)
    assert page.text("answer").startswith("Each unit more of “x” changes the mean “y” by ")
    assert "really differ in slope for “z”" in page.text("answer")
    assert {"forest", "forest_slope1", "forest_slope2", "lines"} <= set(page.figures)
    assert len(list(page.tables("groups"))) == 3
    assert "the model was y ~ x + z + (1 + x + z || site)" in page.text("computation")
