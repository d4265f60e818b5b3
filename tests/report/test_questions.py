"""Whether a report answers its reader's own question, in the reader's own words and units."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from partialpool.figures import funnel, marks
from partialpool.figures.view import FitView
from partialpool.report.index import index_page
from tests.support import magnesium

QUICK = {"sampler": {"draws": 1000}}
TEST = {"model": "binomial", "group": "variant", "successes": "bought", "trials": "visitors"}
TEST |= {"baseline": "control", "better": "higher", **QUICK}


def variants(bought, visitors):
    names = ["control", "short form", "video"]
    return pd.DataFrame({"variant": names, "bought": bought, "visitors": visitors})


def numbers(text):
    return [float(own.replace("−", "-")) for own in re.findall(r"[−+]?\d+\.?\d*", text)]


def test_an_experiment_opens_with_its_lift(analyse, publish):
    page = publish(analyse(variants([3180, 5490, 2700], 30_000), **TEST), figures=True)
    opening = page.text("answer")
    assert opening.startswith("“short form” beats the baseline, “control”, with probability >99.9%")
    lift = re.search(
        r"is 18\.\d+% against 10\.\d+%: a lift of (\S+) \(95% interval (.*?)\)", opening
    )
    # With this much data, pooling hardly moves the usual interval of a risk ratio.
    se = np.sqrt(1 / 3180 + 1 / 5490 - 2 / 30_000)
    expected = 100 * (5490 / 3180 * np.exp(np.array([0, -1.96, 1.96]) * se) - 1)
    assert numbers(" ".join(lift.groups())) == pytest.approx(expected, abs=1)
    assert "Clearly worse than the baseline: “video” (−15" in opening
    assert "Choosing “short form”" in opening and "the overall rate, which" not in opening
    assert list(page.table("Lift")["Result"]) == ["clearly better", "baseline", "clearly worse"]
    assert list(page.table("Rank")["Rank"])[::2] == ["1 (1 to 1)", "3 (3 to 3)"]
    assert page.table("Rank")["variant"][0] == "short form" and "baseline" in page.figures
    assert page.summary["sentences"][0].startswith("“short form” beats")

    caution = next(text for text in page.summary["caution_texts"] if "prior" in text)
    assert (
        re.search("favours variants that are (more|less) alike", caution)
        and "concentration" not in caution
    )
    assert "percentage points" in caution or "%" in caution.replace("95%", "")
    assert "Average rate (%): rate" in page.figures["hyperparameters"].svg


def test_many_experiments_get_a_scorecard_in_one_unit(analyse, publish):
    table = pd.concat(
        [
            variants([318, 549, 330], 3000).assign(metric="checkout"),
            variants([160, 165, 158], 400_000).assign(metric="refund"),
        ]
    )
    page = publish(analyse(table, **TEST, by="metric"), figures=True)
    lead = "Clearly better than the baseline: “short form” in “checkout” (+"
    assert page.summary["sentences"][0].startswith(lead) and lead in page.summary["headline"]
    card = next(page.tables()).set_index(["metric", "variant"])
    row = card.loc["checkout", "short form"]
    assert 60 < numbers(row["Lift"])[0] < 73 and row["Chance beats baseline"] == ">99.9%"
    losses = card["Expected loss (percentage points)"]
    assert numbers(losses["checkout", "control"])[0] == pytest.approx(7.5, abs=0.3)
    assert card["Rate"].str.endswith("%").all() and "per 10,000" not in page.text()
    assert numbers(page.table("Overall")["Overall"][1]) == pytest.approx([0.04], abs=0.005)
    assert "checkout: short form" in page.figures["overview"].svg


@pytest.fixture(scope="module")
def hospitals(analyse):
    """The same patients, with and without adjustment for an age that matters."""
    rng = np.random.default_rng(1)
    number = np.arange(20).repeat(400)
    old = rng.random(len(number)) < np.where(number > 15, 0.9, 0.25)
    table = pd.DataFrame({"provnum": [f"H{own}" for own in number], "old": old * 1})
    table["died"] = rng.random(len(number)) < np.where(old, 0.22, 0.04)
    keys = {"group": "provnum", "successes": "died", "better": "lower", **QUICK}
    words = {"title": "Deaths <2026>", "labels": {"ProvNum": "hospital", "died": "30-day death"}}
    crude = analyse(table, model="binomial", **keys, **words)
    return table, crude, analyse(table, model="logistic", covariates="old", **keys)


def test_hospitals_are_told_of_in_the_users_words_and_are_not_chosen(hospitals, publish, tmp_path):
    page = publish(hospitals[1], folder="")
    assert page.text().startswith("Deaths <2026> Verified")
    assert page.text("answer").startswith("Across 20 hospitals, the overall rate of 30-day death")
    assert not re.search(
        "(?i)provnum|“died”|choosing|expected loss", page.text().split("To repeat")[0]
    )
    assert page.table("Rank")["Rank"][0].split()[0] < "5" and "Rank 1 is the best" in page.text()
    day = date.fromisoformat(hospitals[1].verification["date"])
    assert f"Run on {day.day} {day:%B %Y}." in page.text()
    links = set(re.findall('href="(?!#|data:)(.*?)"', page.html))
    assert {"../index.html", "results.xlsx", "groups.csv", "verification.json"} <= links
    assert "Across 20 “provnum” groups" in publish(hospitals[2]).text("answer")


def test_the_funnel_marks_the_tables_groups_and_explains_the_rest(hospitals):
    view = FitView(hospitals[1].analysis, next(hospitals[1].fits()))
    (chart,), (limits,) = funnel.funnel(view), view.fit.pooling.funnels
    stands_out = (view.answer.groups["stands_out"] != "").to_numpy()
    (marked,) = (line for line in chart.sheet.axes[0].lines if line.get_label() == marks.STANDS_OUT)
    assert marked.get_ydata() == pytest.approx(100 * limits.estimate[stands_out])
    low, high = limits.limits(limits.precision, 0.998)
    outside = (limits.estimate < low) | (limits.estimate > high)
    assert (outside != stands_out).any()
    for differing, words in (
        (stands_out & ~outside, "marked though"),
        (outside & ~stands_out, "outside"),
    ):
        said = re.search(rf"(\d+) hospitals? (?:is|are) {words}", chart.caption)
        assert (int(said[1]) if said else 0) == differing.sum()


def test_models_of_the_same_rows_are_compared_on_the_index(hospitals, publish):
    table, *records = hospitals
    summaries = {
        name: publish(own).summary for name, own in zip(("crude", "adjusted"), records, strict=True)
    }
    other = summaries["crude"] | {"score": summaries["crude"]["score"] | {"rows": "other"}}
    page = publish(records[0])
    page.path.write_text(index_page(summaries | {"other": other}), "utf-8")
    assert "“adjusted” clearly predicts best" in page.text("comparison")
    shown = page.table("Log score").replace({",": "", "−": "-"}, regex=True)
    assert list(shown["Analysis"]) == ["adjusted", "crude"]

    # One model sums its rows and the other does not, yet both must score the patients. A score
    # lies a few units below that of the risks which fit best: about one for each of those.
    for score, columns in zip(shown["Log score"], (["old"], ["provnum"]), strict=True):
        risk = table.groupby(columns)["died"].transform("mean")
        best = np.log(np.where(table["died"], risk, 1 - risk)).sum()
        assert 0 < best - float(score) < 3 * table[columns[0]].nunique()
    gaps = np.subtract(*(summaries[name]["score"]["folds"] for name in ("crude", "adjusted")))
    assert float(shown["Gap to the best"][1]) == pytest.approx(gaps.sum(), abs=0.05)
    assert float(shown["Standard error"][1]) == pytest.approx(20**0.5 * gaps.std(ddof=1), abs=0.05)

    other["score"] = summaries["crude"]["score"] | {"groups": "other"}
    assert "in different groups" in index_page(summaries | {"other": other})


def test_small_trials_that_flatter_a_drug_raise_a_caution(analyse, publish):
    page = publish(analyse(magnesium.TRIALS, **magnesium.KEYS, likelihood="normal", **QUICK))
    opening = page.text("answer")
    assert opening.startswith("Across 16 studies") and "No cautions" not in opening
    assert "But small studies report lower values" in opening and "z = −4.67, p < 0.001" in opening
    assert "the normal approximation can itself cause" in opening
    for step in (
        "modelled as normal",
        "0.5 was added to all four cells",
        "transformed back",
        "Egger",
    ):
        assert step in page.text("computation")


def test_the_methods_say_what_was_done_to_printed_ratios(analyse, publish):
    ratio = np.array([0.5, 0.8, 0.7, 1.1, 0.9])
    table = pd.DataFrame(
        {"study": list("abcde"), "hr": ratio, "lo": ratio / 1.5, "hi": ratio * 1.5}
    )
    keys = {"model": "normal", "group": "study", "measure": "log_hazard_ratio", "outcome": "hr"}
    keys |= {"ci_lower": "lo", "ci_upper": "hi", "ci_level": 0.9, "where": {"study": list("abcd")}}
    methods = publish(analyse(table, **keys, **QUICK)).text("computation")
    for step in ("natural logarithms", "90% confidence limits on that scale", "Only rows in which"):
        assert step in methods


def test_spending_is_not_predicted_below_zero_nor_ranked_without_a_warning(analyse, publish):
    rng = np.random.default_rng(2)
    store = np.arange(30).repeat(20)
    table = pd.DataFrame({"store": store, "spend": rng.lognormal(rng.normal(3, 1, 30)[store], 0.9)})
    keys = {"model": "normal", "group": "store", "outcome": "spend", "better": "higher"}
    record = analyse(table, **keys, **QUICK)
    page = publish(record)
    opening = page.text("answer")
    assert next(record.fits()).findings.new_group("theta")["q2.5"] < 0
    assert "expect a true mean of up to" in opening and "its logarithm will suit" in opening
    assert page.table("95% prediction interval").iloc[:, -1].str.startswith("up to").all()
    assert opening.index("intervals are too narrow here") < opening.index("clearly above")
    assert "too narrow here" in page.summary["sentences"][-1]
    assert "Partial pooling predicts a left-out store better" in page.text("fit")
