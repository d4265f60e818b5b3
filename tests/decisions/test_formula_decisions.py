import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit

from partialpool import api
from partialpool.draws import affordable, draw_count
from partialpool.errors import UserError
from partialpool.model.draws import LATENT
from partialpool.workflow.spreadsheet import reader_first
from tests.support.formula_fits import fit_table, fitted


@pytest.mark.parametrize("name", ["Pastes", "BodyWeight", "wine"])
def test_each_factor_is_ranked_and_the_leading_one_compared(name):
    fit = fitted(name)
    engine, state = fit.record.engine, fit.record.sample.state
    lead = engine.model.groups.factor
    headline = fit.record.answer.groups.query("factor == @lead and parameter == 'theta'")
    keys = {"threshold": headline["q25"].iloc[2], "baseline": engine.data.labels[1]}
    table = fit.after(api.decide, better="lower", **keys).record.answer.groups
    for panel in engine.panels:
        units, factor = np.arange(len(panel.units)), panel.model.groups.factor
        for parameter, draws in panel.draw_units(state, units, None).items():
            rows = table[(table["factor"] == factor) & (table["parameter"] == parameter)]
            ranks = stats.rankdata(draws, axis=1)
            assert list(rows["rank_q50"]) == list(np.quantile(ranks, 0.5, 0, method="inverted_cdf"))
            best = np.nan if parameter.startswith("p[") else (ranks == 1).mean(axis=0)
            np.testing.assert_allclose(rows["p_best"], best)
            wins = np.where(units == 1, np.nan, (draws > draws[:, [1]]).mean(axis=0))
            np.testing.assert_allclose(rows["p_above_baseline"], wins if factor == lead else np.nan)
            has_threshold = (factor, parameter) == (lead, "theta")
            assert (rows["p_above_threshold"].notna() == has_threshold).all()
    found = table["p_above_threshold"].dropna().iloc[2]
    error = 4.5 * np.sqrt(0.25 * 0.75 / (draw_count(state) / 5))  # a fifth count as independent
    assert found == pytest.approx(0.75, abs=1e-4 if engine.model.family == "gaussian" else error)


def test_counts_are_expected_from_the_case_mix_alone():
    fit = fitted("cbpp")
    data, answer = fit.table, fit.record.answer
    medians = answer.population.set_index("parameter")["q50"]
    linear = np.array([medians.get(f"coef[period={period}]", 0) for period in data["period"]])
    shift = brentq(lambda x: data["size"] @ expit(linear + x) - data["incidence"].sum(), -9, 9)
    wanted = data.assign(expected=data["size"] * expit(linear + shift)).groupby("herd").sum()
    theta, effect = (
        answer.groups[answer.groups["parameter"] == p] for p in ("theta", "effect[intercept]")
    )
    np.testing.assert_allclose(theta[["observed", "expected"]], wanted[["incidence", "expected"]])
    np.testing.assert_allclose(theta["odds_ratio_q50"], np.exp(effect["q50"]))
    state, own = fit.record.sample.state, data[data["herd"] == 1]
    linears = [state.get(f"coef[period={k}]", 0) + state["coef[intercept]"] for k in own["period"]]
    predicted = own["size"] @ expit(np.array(linears) + state[LATENT][:, 0])
    ratio = np.median(predicted) / wanted["expected"].iloc[0]
    assert theta["oe_ratio_q50"].iloc[0] == pytest.approx(ratio, rel=1e-5)


def test_only_changes_on_the_link_scale_have_ratios():
    answer = fitted("sleepstudy, logged").record.answer
    with_ratio = [set(t.dropna(subset="ratio_q50")["parameter"]) for t in vars(answer).values()]
    assert with_ratio[0] == {"coef[Days]", "overall[Days|Subject]"}
    assert with_ratio[1] == {"effect[intercept]", "effect[Days]", "slope[Days]"}
    with pytest.raises(UserError, match="above 0, in the outcome's own units"):
        fitted("sleepstudy, logged").after(api.decide, threshold=-1)


@pytest.mark.system
def test_keys_publish_the_same_rows_from_the_engine_of_formulas():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"r": np.arange(40) // 8, "g": np.arange(40) // 2, "n": 30})
    table["risk"] = rng.uniform(0.1, 0.5, 40)
    table["y"] = rng.binomial(30, table["risk"] * rng.uniform(0.6, 1.4, 20)[table["g"]])
    keys = {"successes": "y", "trials": "n", "expected": "risk", "dispersion": False}
    answer = fit_table(table, model="logistic", group=["r", "g"], **keys).record.answer
    assert list(answer.groups["parameter"].unique()) == ["effect", "theta"]
    regions = answer.groups.query("factor == 'r' and parameter == 'theta'")
    np.testing.assert_allclose(regions["expected_outside"], 30 * table.groupby("r")["risk"].sum())
    assert list(answer.population["parameter"]).count("oe_ratio") == 1
    assert tuple(reader_first(answer.groups, "theta", "r:g").iloc[0, :3]) == ("r:g", "0:0", "theta")


def test_a_state_with_many_raw_effects_is_not_repeated():
    state = {"mu": np.zeros(100), LATENT: np.zeros((100, 5000))}
    assert draw_count(affordable(state, 2)) == 100
    assert draw_count(affordable({"mu": state["mu"]}, 2)) == 1000
