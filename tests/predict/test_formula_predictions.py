import numpy as np
import pandas as pd
import pytest

from partialpool.checks.examine import examine
from partialpool.data import read_cases
from partialpool.engines.analytic.solution import solve
from partialpool.errors import UserError
from partialpool.predict.predictions import predict
from tests.support.formula_fits import SMALL, analysis_of, fitted
from tests.support.formulas import formula_engine, keys_of, table_of
from tests.support.misfits import outcomes, posterior, pupils

QUANTILES = ["q2.5", "q25", "q50", "q75", "q97.5"]


def parts_of(name):
    record = fitted(name).record
    return record.load("engine"), record.load("sample").state, record.load("solution")


def cases_of(cases, data, keys):
    return read_cases(pd.DataFrame(cases), analysis_of(**keys).reading(), data)


def predicted(name, cases):
    engine, state, solution = parts_of(name)
    table = predict(engine, state, solution, cases_of(cases, engine.data, keys_of(name)), seed=1)
    return table.dropna(subset="case")


def of(table, parameter):
    return table[table["parameter"] == parameter]


def assert_quantiles(row, draws):
    """Both come from about as many independent draws as there are here."""
    for column, p in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
        assert abs(np.mean(draws < row[column]) - p) < 4 * np.sqrt(2 * p * (1 - p) / len(draws))


@pytest.mark.system
@pytest.mark.parametrize("name", SMALL)
def test_the_defaults_have_a_new_level_and_every_seen_one_of_each_factor(name):
    engine = parts_of(name)[0]
    findings = examine(*parts_of(name), seed=1)
    table = findings.predictions
    assert table[QUANTILES].notna().all(axis=None)
    for panel in engine.panels:
        factor = panel.model.groups.factor
        assert all(
            findings.new_group(e.name, factor)["factor"] == factor for e in panel.model.estimands
        )
        seen = of(table, "observation").query("factor == @factor and not new_group")
        assert tuple(seen["group"]) == panel.data.labels
    assert findings.new_group("theta")["factor"] == engine.model.groups.factor
    assert set(engine.scales.sds) <= set(findings.sensitivity["parameter"])


def test_crossed_levels_may_be_seen_or_new_in_any_mix():
    table = predicted(
        "Penicillin", {"plate": ["a", "a", "zz", None], "sample": ["B", "Z", "B", None]}
    )
    engine, state, _ = parts_of("Penicillin")
    rng, centre = np.random.default_rng(2), state["coef[intercept]"]
    seen = [
        panel.draw_units(state, np.array([at]), rng)["effect[intercept]"][:, 0]
        for at, panel in enumerate(engine.panels)
    ]
    new = [rng.normal(0, state[f"tau[intercept|{name}]"]) for name in ("plate", "sample")]
    sums = [seen[0] + seen[1], seen[0] + new[1], new[0] + seen[1], new[0] + new[1]]
    for at, effects in enumerate(sums):
        assert_quantiles(of(table, "expected").iloc[at], centre + effects)
        assert_quantiles(
            of(table, "observation").iloc[at], rng.normal(centre + effects, state["sigma"])
        )
    thetas = of(table, "theta")[["case", "factor"]].to_numpy().tolist()
    assert thetas == [[2, "sample"], [3, "plate"], [4, "plate"], [4, "sample"]]


def test_a_cask_is_known_only_in_its_batch():
    table = of(predicted("Pastes", {"batch": ["A", "A", "K"], "cask": ["a", "z", "a"]}), "expected")
    assert table["new[batch]"].tolist() == [False, False, True]
    assert table["new[batch:cask]"].tolist() == [False, True, True]
    assert table["sd"].is_monotonic_increasing
    groups = parts_of("Pastes")[2].tables.groups.query("parameter == 'theta'").set_index("group")
    for at, label in enumerate(["A:a", "A"]):
        row = table.iloc[at]
        assert abs(row["mean"] - groups["mean"][label]) < 4 * row["sd"] / np.sqrt(1000)


def test_a_new_rat_has_the_slope_of_its_diet():
    table = predicted("BodyWeight", {"Diet": [1, 2], "Time": [10, 10]})
    state, rng = parts_of("BodyWeight")[1], np.random.default_rng(2)
    for at, more in enumerate([0, state["coef[Time:Diet=2]"]]):
        draws = rng.normal(state["coef[Time]"] + more, state["tau[Time|Rat]"])
        assert_quantiles(of(table, "slope[Time]").iloc[at], draws)
    assert table[["mean", "sd"]].notna().all(axis=None)


def test_a_logged_outcome_comes_back_in_its_units_and_a_new_level_has_no_mean():
    table = predicted("sleepstudy, logged", {"Subject": ["308", "new"], "Days": [0, 0]})
    engine, state, _ = parts_of("sleepstudy, logged")
    effect = engine.draw_units(state, np.array([0]), None)["effect[intercept]"][:, 0]
    expected = np.exp(state["coef[intercept]"] + effect + state["sigma"] ** 2 / 2)
    assert of(table, "expected")["mean"].iloc[0] == pytest.approx(expected.mean())
    lacking = table[table["mean"].isna()]
    assert lacking["parameter"].tolist() == ["theta", "expected", "observation"]
    assert set(lacking["case"]) == {2}


def test_counts_take_their_trials_from_the_column_in_cbind():
    table = predicted("cbpp", {"herd": [1, 1, 1], "period": [2, 2, 2], "size": [10, 1000, None]})
    expected = of(table, "expected")
    assert expected["size"].tolist() == [10, 1000, table_of("cbpp")["size"].quantile(0.5, "lower")]
    assert np.ptp(expected["mean"] / expected["size"]) < 1e-12
    assert (of(table, "observation")[QUANTILES] % 1 == 0).all(axis=None)


def test_ordinal_probabilities_sum_to_one_and_give_the_expected_rating():
    table = predicted("wine", {"judge": [1], "temp": ["warm"], "contact": ["yes"]}).set_index(
        "parameter"
    )
    shares = table["mean"][[f"probability[{k}]" for k in range(1, 6)]].to_numpy()
    assert shares.sum() == pytest.approx(1)
    assert shares @ np.arange(1, 6) == pytest.approx(table["mean"]["expected"])
    assert table["q50"]["observation"] == 1 + np.searchsorted(shares.cumsum(), 0.5)


@pytest.fixture(scope="module")
def table():
    """No school of kind q is in the north."""
    rng = np.random.default_rng(1)
    table = pupils(rng, 12)
    cell = table["school"].str[2:].astype(int) % 3
    table = table.assign(
        kind=np.where(cell == 2, "q", "p"), side=np.where(cell == 0, "north", "south")
    )
    table["y"] = outcomes("gaussian", table["x"] + table["school_u"] + 5 * cell, rng)
    return table.assign(w=np.exp(table["x"]), k=rng.poisson(3, len(table)))


def test_no_prediction_depends_on_the_reference(table):
    found = []
    for reference in (
        {"kind": "p", "side": "north", "arm": "a"},
        {"kind": "q", "side": "south", "arm": "b"},
    ):
        keys = {"formula": "y ~ kind * side + arm * x + (1 | school)", "reference": reference}
        engine, state = posterior(table, **keys)
        solution, cases = (
            solve(engine, 1),
            cases_of(table[::40].drop(columns="school"), engine.data, keys),
        )
        found.append(
            pd.concat(predict(engine, state, solution, own, seed=1) for own in (None, cases))
        )
    gaps = (found[0]["mean"] - found[1]["mean"]) / found[0]["sd"]
    assert gaps.notna().all() and gaps.abs().max() < 4.5 * np.sqrt(2 / 1000)


def test_cases_are_coded_as_the_data_were(table):
    formula = (
        "k ~ poly(x, 2) + scale(school_u) * arm + bs(w, df = 4) + offset(log(w / 2)) + (x | school)"
    )
    keys = {"formula": formula, "family": "poisson"}
    data, some = formula_engine(table, **keys).data, np.array([3, 50, 51, 170])
    cases = cases_of(table.iloc[some], data, keys)
    assert cases.rows.fixed_matrix() == pytest.approx(data.fixed_matrix()[some])
    assert cases.rows.size == pytest.approx(data.size[some])
    assert cases.known[0][cases.rows.group].tolist() == data.group[some].tolist()
    far = cases_of(table[:1].assign(x=9.0), data, keys)
    assert "x outside the data's range" in far.rows.notes[-1]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"side": "north", "kind": "q"}, "never has this 'side' in the fitted data"),
        ({"kind": "r"}, "is not a category of the fitted data"),
        ({"w": -1.0}, r"leaves log\(w\) with no finite value"),
        ({"w": None}, "a prediction needs a value here"),
        ({"school": None}, "needs its 'school' too"),
        ({"school": "SC0"}, "differ only in letter case"),
    ],
)
@pytest.mark.parametrize("bars", ["(1 | school/room)", "(1 | room) + (1 | school)"])
def test_a_bad_case_is_refused(table, bars, change, said):
    keys = {"formula": f"y ~ kind * side + log(w) + {bars}"}
    with pytest.raises(UserError, match=said):
        cases_of(table[:1].assign(**change), formula_engine(table, **keys).data, keys)


@pytest.mark.parametrize(
    "more",
    [
        {"model": "normal", "group": ["school", "room"], "covariates": ["x", "arm"]},
        pytest.param(
            {
                "model": "regression",
                "group": ["school", "room"],
                "varying": ["x"],
                "correlated": False,
            },
            marks=pytest.mark.system,
        ),
        {"model": "normal", "group": "school", "se": "w"},
    ],
)
def test_keys_that_need_a_formulas_engine_have_findings_too(table, more):
    keys = {"outcome": "y", **more}
    engine, state = posterior(table, **keys)
    cases = cases_of(table[:2].assign(school=["sc0", "far"]), engine.data, keys)
    found = examine(engine, state, solve(engine, 1), cases, seed=1).predictions
    assert of(found.dropna(subset="case"), "observation")["new_group"].tolist() == [False, True]
    assert ("factor" in found) == (len(engine.model.terms) > 1)


@pytest.mark.system
def test_an_outside_models_risks_move_a_case_and_are_shown(table):
    keys = {"formula": "b ~ (1 | school)", "family": "binomial", "expected": "risk"}
    table = table.assign(b=table["k"] % 2, risk=1 / (1 + table["w"]))
    engine, state = posterior(table, **keys)
    cases = cases_of({"school": ["sc0"] * 2, "risk": [0.2, 0.5]}, engine.data, keys)
    found = predict(engine, state, solve(engine, 1), cases, seed=1).dropna(subset="case")
    assert of(found, "expected")["expected_risk"].tolist() == pytest.approx([0.2, 0.5])
    low, high = of(found, "expected")["q50"]
    assert high / (1 - high) == pytest.approx(4 * low / (1 - low), rel=1e-4)


def test_a_file_with_no_case_for_this_fit_gives_none(table):
    keys = {"formula": "y ~ poly(x, 2) + (1 | school/room)"}
    reading = analysis_of(**keys, by="arm").reading()
    data = formula_engine(table, **keys).data
    assert read_cases(table[:3].assign(arm="a"), reading, data, ["b"]).rows.row_count == 0
