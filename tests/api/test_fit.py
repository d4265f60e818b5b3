"""`partialpool.fit`, as its page shows it and as a user would misuse it."""

import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import partialpool

ROOT = Path(__file__).parents[2]
RATES = {"model": "binomial", "group": "ward", "successes": "died", "trials": "patients"}


def wards(**changes):
    table = {"ward": list("abcdef"), "died": [3, 9, 6, 12, 4, 7], "patients": 60}
    return pd.DataFrame(table | changes)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The names that the code of docs/python.md defines, and the folder that it ran in."""
    folder, names = tmp_path_factory.mktemp("page"), {}
    blocks = re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    with chdir(folder):
        exec("\n".join(blocks), names)
    return names, folder


def test_the_page_gives_the_textbook_answer_and_writes_only_what_it_asks_for(page):
    names, folder = page
    assert names["tau"] == pytest.approx(6.5755, abs=1e-4)
    assert float(names["summary"].loc["mu", "mean"]) == pytest.approx(7.93, abs=0.4)
    assert any("ess" in name for name in names["failed"])
    assert sorted(path.name for path in folder.iterdir()) == ["2023.html", "schools.html"]
    report = (folder / "schools.html").read_text("utf-8")
    assert "Verified" in report and "data:image/svg+xml" in report


def test_a_known_case_is_predicted_at_its_estimate(page):
    fit, predicted = page[0]["fit"], page[0]["predicted"]
    means = predicted.query("parameter == 'observation'").set_index("group")["mean"]
    assert means["A"] == pytest.approx(fit.groups.set_index("group").loc["A", "mean"], abs=0.3)
    assert means["new"] == pytest.approx(7.93, abs=0.3)
    with pytest.raises(partialpool.UserError, match="'se'"):
        fit.predict(pd.DataFrame({"school": ["A"], "se": [-1]}))


def test_a_failed_value_raises_or_is_left_out(page):
    names, folder = page
    many = names["many"]
    assert "'se'" in names["reason"]
    for table in (many.groups, many.population, many.pooling, many.predictions):
        assert table.columns[0] == "year" and set(table["year"]) == {"2023"}
    assert list(many.cautions.columns) == ["year", "code", "message"]
    assert list(many.posterior) == ["2023"]
    assert "“year” is “2023”" in (folder / "2023.html").read_text("utf-8")
    assert "Failed for 1 of 2" in repr(many)
    with pytest.raises(partialpool.UserError, match=r"^\[2024\] "):
        partialpool.fit(names["years"], **names["keys"], by="year")


def test_a_dataframe_and_its_file_give_the_same_tables_on_any_cores(tmp_path, caplog):
    table = wards(died=[3, 9, 6, None, 4, 7])
    table.to_csv(tmp_path / "wards.csv", index=False)
    from_frame = partialpool.fit(table, **RATES, cores=2)
    from_file = partialpool.fit(tmp_path / "wards.csv", **RATES, cores=1)
    assert list(from_frame.groups["group"]) == list("abcef")
    pd.testing.assert_frame_equal(from_frame.groups, from_file.groups, check_exact=True)
    assert from_frame.notes[0] in caplog.text
    assert from_file.verification["input"]["file"] == "wards.csv"


def test_the_display_gives_the_answer_and_the_cautions_with_labels_as_text():
    labels = [*(f"w{number}" for number in range(19)), "<script>\x1b[2J"]
    fit = partialpool.fit(wards(ward=labels, died=[5, 6, 7, 6] * 4 + [5, 6, 7, 50]), **RATES)
    assert fit.cautions["message"].str.contains("<script>").any()
    assert "&lt;script&gt;" in fit._repr_html_() and "<script>" not in fit._repr_html_()
    assert repr(fit).count("Caution: ") == len(fit.cautions) and "\x1b" not in repr(fit)


@pytest.mark.parametrize(
    ("data", "changes", "message"),
    [
        (wards(), {"trails": "patients"}, "(?m)^  trails: Unknown key. Did you mean 'trials'"),
        (wards(patients=5), {}, "'died'"),
        ({"ward": ["a"]}, {}, "DataFrame or a path"),
        ("absent.csv", {}, "absent.csv"),
        (None, {}, "data"),
        (wards(), {"cores": 0}, "cores"),
        (wards(), {"cmdstan": ROOT / "docs"}, "not a built CmdStan"),
    ],
    ids=["key", "counts", "type", "file", "no data", "cores", "cmdstan"],
)
def test_a_fault_is_named(data, changes, message):
    with pytest.raises(partialpool.UserError, match=message):
        partialpool.fit(data, **RATES | changes)


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, partialpool; partialpool.UserError; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "snakemake"} & set(imported)


def _hazard_ratios():
    ratio = np.array([0.70, 0.85, 0.62, 0.91, 0.78, 0.74])
    table = {"trial": list("abcdef"), "hr": ratio, "low": ratio / 1.3, "high": ratio * 1.3}
    keys = {"outcome": "hr", "ci_lower": "low", "ci_upper": "high", "measure": "log_hazard_ratio"}
    return pd.DataFrame(table), {"model": "normal", "group": "trial", **keys}


def test_a_threshold_ratio_is_compared_with_the_ratio():
    table, keys = _hazard_ratios()
    groups = partialpool.fit(table, **keys, threshold_ratio=0.76).groups
    # The pooled ratios lie on both sides of 0.76, and the probability is a half at the median.
    above = groups["ratio_q50"] > 0.76
    assert 0 < above.sum() < len(groups)
    assert ((groups["p_above_threshold"] > 0.5) == above).all()


def test_a_positive_threshold_on_a_log_measure_is_refused():
    table, keys = _hazard_ratios()
    with pytest.raises(partialpool.UserError, match="threshold_ratio: 1"):
        partialpool.fit(table, **keys, threshold=1)


def test_correlations_come_back_as_correlations():
    table = pd.DataFrame({"study": list("abcde"), "r": [0.58, 0.6, 0.62, 0.61, 0.59], "n": 400})
    keys = {"model": "normal", "group": "study", "measure": "correlation", "outcome": "r"}
    fit = partialpool.fit(table, **keys, n="n", threshold=0.6)
    overall = fit.population.set_index("parameter").loc["overall"]
    assert overall["q50"] == pytest.approx(np.arctanh(table["r"]).mean(), abs=1e-3)
    assert overall["correlation_q50"] == pytest.approx(0.6, abs=1e-3)
    assert fit.groups["p_above_threshold"].between(0.2, 0.8).all()


def test_identical_schools_with_uneven_classes_do_not_stand_out():
    rng = np.random.default_rng(1)
    school = np.repeat(np.arange(20), 6)
    absences = rng.poisson(30 * rng.gamma(6, 1 / 6, len(school)))
    table = pd.DataFrame({"school": school, "absences": absences, "pupils": 25})
    keys = {"model": "poisson", "group": "school", "events": "absences", "exposure": "pupils"}
    fit = partialpool.fit(table, **keys)
    assert (fit.groups["stands_out"].fillna("") == "").all()
    dispersion = fit.population.set_index("parameter").loc["dispersion"]
    assert dispersion["q2.5"] < 6 < dispersion["q97.5"]
    plain = partialpool.fit(table, **keys, dispersion=False)
    assert (plain.groups["stands_out"].fillna("") != "").any()
