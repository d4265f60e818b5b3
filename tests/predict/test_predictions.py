from dataclasses import replace

import numpy as np
import pytest

from partialpool.checks.examine import examine
from partialpool.data import read_cases
from partialpool.model.design import Cases, Factor, Predictor
from partialpool.predict.predictions import predict

SUMMARY = ["mean", "sd", "q2.5", "q25", "q50", "q75", "q97.5"]


def pick(table, **values):
    (at,) = table.index[(table[list(values)] == list(values.values())).all(axis=1)]
    return table.loc[at]


def cases_from(tmp_path, text, posterior, **reading):
    (tmp_path / "cases.csv").write_text(text)
    reading |= {"data": "data.csv"}
    return read_cases(tmp_path / "cases.csv", reading, posterior.engine.data)


def test_the_rats_new_experiment_is_the_known_answer(rats):
    row = examine(*rats, seed=1).new_group("theta")
    assert row["mean"] == pytest.approx(0.14430, abs=1e-5)
    known = [0.0891, 0.0194, 0.1286, 0.3595]
    assert row[["sd", "q2.5", "q50", "q97.5"]].tolist() == pytest.approx(known, abs=1e-4)


def test_a_new_school_adds_the_spread_to_the_doubt_about_the_mean(schools):
    posterior = schools(mu="flat", tau="flat")
    table = predict(*posterior, seed=1)
    row = pick(table, group="new group", parameter="theta")
    assert row["mean"] == pytest.approx(7.9324, abs=1e-4)
    assert row["sd"] == pytest.approx(np.linalg.norm([5.1784, 6.5755, 5.6504]), abs=2e-4)
    again = pick(table, group="g0")
    assert again["se"] == 15
    assert again["sd"] == pytest.approx(np.hypot(8.341, 15), rel=4 / np.sqrt(2 * 10_000))


def test_new_groups_match_simulation_from_the_population(any_engine):
    engine, state, _ = any_engine
    findings, rows = examine(*any_engine, seed=1), engine.data
    unseen = Cases.unseen(rows)
    for name, draws in engine.draw_cases(state, unseen, np.random.default_rng(2)).items():
        row = findings.new_group(name)
        for column, p in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
            error = np.sqrt(2 * p * (1 - p) / len(draws))
            assert abs(np.mean(draws[:, -1] < row[column]) - p) < 4 * error
    known = findings.predictions.query("not new_group")
    assert known["group"].tolist() == list(rows.labels)
    assert known[SUMMARY].notna().all(axis=None) and findings.prediction_notes


@pytest.mark.parametrize(("count", "exist"), [(3, []), (4, ["mean"]), (5, ["mean", "sd"])])
def test_moments_that_do_not_exist_are_empty(schools, count, exist):
    table = predict(*schools(count, mu="flat", tau="flat"), seed=1)
    for row in table.query("new_group").to_dict("records"):
        assert [name for name in SUMMARY if np.isfinite(row[name])] == exist + SUMMARY[2:]
    assert table.query("not new_group")[SUMMARY].notna().all(axis=None)


def test_a_lognormal_rate_has_no_mean_in_a_new_region(simulated):
    table = predict(*simulated("nested_poisson"), seed=1)
    assert (table["mean"].isna() == table["new_parent"]).all() and table["new_parent"].sum() == 3


def test_a_file_gives_sizes_and_labels_and_an_unseen_label_is_a_new_group(rats, tmp_path):
    text = "experiment,rats\ng70,1000\nelsewhere,200\ng70,0\n"
    keys = {"model": "binomial", "group": ["experiment"], "successes": "y", "trials": "rats"}
    table = predict(*rats, cases_from(tmp_path, text, rats, **keys), seed=1).dropna(subset="case")
    assert table["case"].tolist() == [1, 2, 2, 3]
    assert table["parameter"].tolist() == ["observation", "theta", "observation", "observation"]
    for at, mean in ((0, 1000 * 0.21086), (2, 200 * 0.14430), (3, 0)):
        row = table.iloc[at]
        assert abs(row["mean"] - mean) <= 4 * row["sd"] / np.sqrt(10_000)
        assert row["q2.5"] == round(row["q2.5"])


def test_a_line_is_followed_to_the_cases_predictor(simulated, tmp_path):
    posterior = simulated("regression")
    keys = {"model": "regression", "group": ["g"], "outcome": "y", "varying": ["x"]}
    cases = cases_from(tmp_path, "g,x\ng03,4\n,4\n", posterior, **keys)
    table, tables = predict(*posterior, cases, seed=1), posterior.solution.tables
    step = [1, 4 - posterior.engine.data.varying.centre]
    lines = (tables.groups.query("group == 'g03'")["mean"], tables.population["mean"][:2])
    for group, line in zip(("g03", "new g 1"), lines, strict=True):
        row = pick(table, group=group, parameter="observation")
        assert abs(row["mean"] - line @ step) < 4 * row["sd"] / np.sqrt(10_000)


def test_a_moderator_moves_a_new_groups_theta(fit):
    dose = Predictor("dose", np.arange(8.0), 3.5)
    outcome = 2 * dose.values + np.random.default_rng(1).normal(size=8)
    posterior = fit("normal", outcome, se=np.ones(8), covariates=(dose,))
    rows = replace(
        posterior.engine.data.take(np.array([0])),
        factors=(Factor(("far",), np.array([0])),),
        covariates=(replace(dose, values=np.array([13.5])),),
    )
    table = predict(*posterior, Cases.unseen(rows), seed=1)
    mu, _, slope, _ = posterior.solution.tables.population["mean"]
    far, typical = (pick(table, group=g, parameter="theta") for g in ("far", "new group"))
    assert (typical["mean"], far["mean"]) == pytest.approx((mu, mu + 10 * slope), abs=1e-5)
    assert far["sd"] > typical["sd"]


def test_a_new_centre_follows_its_region_if_that_is_known(simulated):
    posterior = simulated("nested_binomial")
    table = predict(*posterior, seed=1).query("parameter == 'theta' and level == 2")
    regions = posterior.solution.tables.groups.query("level == 1")
    known, new = table.query("not new_parent"), pick(table, new_parent=True)
    assert known["parent"].tolist() == regions["group"].tolist()
    error = known["sd"].to_numpy() / np.sqrt(4000)
    assert (abs(known["mean"].to_numpy() - regions["mean"].to_numpy()) < 4 * error).all()
    assert new["sd"] > known["sd"].mean()


def test_a_file_with_no_case_for_this_fit_leaves_the_new_group(rats):
    rows = rats.engine.data.take(np.arange(0)).without_empty_levels()
    table = predict(*rats, Cases.unseen(rows), seed=1)
    assert table["group"].tolist() == ["new group"] * 2


def test_equal_groups_give_smooth_quantiles(fit):
    """Given a node, a new group is then nearly a point, and an unsmoothed mixture a staircase."""
    priors = {"concentration": "lognormal(25, 1)"}
    posterior = fit("binomial", [1000] * 10, 10_000, priors=priors)
    rate = posterior.solution.tables.population.iloc[0]
    row = predict(*posterior, seed=1).iloc[0]
    assert row[SUMMARY].tolist() == pytest.approx(rate[SUMMARY].tolist(), abs=0.01 * rate["sd"])
