import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from partialpool.decisions import ranks
from partialpool.decisions.columns import decide
from partialpool.decisions.ranks import RankTally
from partialpool.errors import UserError
from partialpool.model.design import Predictor


def assert_probabilities_agree(found, wanted, draws):
    error = np.sqrt(2 * np.maximum(wanted * (1 - wanted), 2 / draws) / draws)
    np.testing.assert_array_less(np.abs(found - wanted), 4.5 * error)


def assert_is_quantile(found, draws, probability):
    """Allows for atoms, as ranks have."""
    slack = 4.5 * np.sqrt(2 * probability * (1 - probability) / len(draws))
    assert (np.mean(draws < np.asarray(found), axis=0) < probability + slack).all()
    assert (np.mean(draws <= np.asarray(found), axis=0) > probability - slack).all()


@pytest.mark.parametrize(("better", "best"), [("higher", "g2"), ("lower", "g0")])
def test_the_best_group_is_first_from_the_best(fit, better, best):
    posterior = fit("binomial", [100, 300, 500, 310], 1000)
    table = decide(*posterior, better=better, seed=1).groups.set_index("group")
    ranks = table[[f"rank_from_best_{name}" for name in ("q2.5", "q50", "q97.5")]]
    assert list(ranks.loc[best]) == [1, 1, 1] and list(ranks.loc["g1"])[::2] == [2, 3]


def test_every_column_matches_brute_force(any_engine):
    engine, state, solution = any_engine
    everyone, parents = np.arange(len(engine.units)), len(engine.data.parent_labels)
    threshold = solution.tables.groups["q50"].iloc[-1]
    table = decide(*any_engine, better="lower", threshold=threshold, baseline=2, seed=1).groups
    pd.testing.assert_frame_equal(table[solution.tables.groups.columns], solution.tables.groups)
    centres = engine.standard.typical(state, everyone[parents:])
    typical = {name: draws.mean(axis=1, keepdims=True) for name, draws in centres.items()}
    for name, draws in engine.draw_units(state, everyone, np.random.default_rng(5)).items():
        rows, count = table[table["parameter"] == name], len(draws)
        for level in filter(len, np.split(everyone, [parents])):
            found, values = rows.iloc[level], draws[:, level]
            rank = stats.rankdata(values, axis=1)
            for column, probability in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
                assert_is_quantile(found[f"rank_{column}"], rank, probability)
            assert_probabilities_agree(found["p_highest"], (rank == len(level)).mean(0), count)
            assert_probabilities_agree(found["p_best"], (rank == 1).mean(0), count)
            assert found[["p_highest", "p_lowest"]].sum().tolist() == pytest.approx([1, 1])
            loss = values - values.min(axis=1, keepdims=True)
            error = loss.std(axis=0) * np.sqrt(2 / count)
            assert (abs(found["expected_loss"] - loss.mean(0)) <= 4.5 * error).all()

        others = np.setdiff1d(everyone[parents:], parents + 2)
        for against, units, difference in (
            ("population", everyone, draws - typical[name]),
            ("baseline", others, draws - draws[:, [parents + 2]]),
        ):
            found, difference = rows.iloc[units], difference[:, units]
            assert_probabilities_agree(found[f"p_above_{against}"], (difference > 0).mean(0), count)
            assert_is_quantile(found[f"vs_{against}_q2.5"], difference, 0.025)
            assert_is_quantile(found[f"vs_{against}_q97.5"], difference, 0.975)
            error = difference.std(axis=0) * np.sqrt(2 / count)
            assert (abs(found[f"vs_{against}_mean"] - difference.mean(0)) < 4.5 * error).all()
        assert rows["p_beats_baseline"].notna().sum() == len(others)
        if name == "theta" and draws[:, parents + 2].min() > 0:
            lifts = (draws / draws[:, [parents + 2]] - 1)[:, others]
            for column, probability in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
                assert_is_quantile(rows[f"lift_{column}"].iloc[others], lifts, probability)
        elif name == "effect" or np.mean(draws[:, parents + 2] < 0) > 0.01:
            assert rows["lift_q50"].isna().all()
        np.testing.assert_allclose(rows["p_beats_baseline"], 1 - rows["p_above_baseline"])

        if name == engine.model.estimands[-1].name:
            wanted = (draws > threshold).mean(0)
            assert_probabilities_agree(rows["p_above_threshold"], wanted, count)
            assert rows["p_above_threshold"].iloc[-1] == pytest.approx(0.5, abs=1e-4)
        else:
            assert rows["p_above_threshold"].isna().all()


def test_two_variants_tell_one_story(fit):
    posterior = fit("binomial", [100, 125], 1000)
    _, variant = decide(*posterior, better="higher", baseline=0, seed=1).groups.to_dict("records")
    assert variant["p_best"] == pytest.approx(variant["p_beats_baseline"], abs=1e-12)


def test_columns_appear_only_when_asked_for(rats):
    tables = decide(*rats, seed=1)
    assert not tables.groups.filter(regex="threshold|baseline|best|loss|ratio").columns.size
    pd.testing.assert_frame_equal(tables.population, rats.solution.tables.population)
    pd.testing.assert_frame_equal(tables.groups, decide(*rats, seed=1).groups)


def test_equal_data_get_equal_answers_and_a_twin_of_the_baseline_is_a_coin_toss(rats):
    table = decide(*rats, better="lower", baseline=0, seed=1).groups
    assert len(table.iloc[1:7].drop(columns="group").drop_duplicates()) == 1  # each is 0 of 20
    assert_probabilities_agree(table["p_above_baseline"][1], 0.5, 10_000)
    assert table["vs_baseline_q2.5"][1] < -0.05


def test_tied_draws_share_their_ranks():
    tally = RankTally(np.arange(4))
    tally.add(np.tile([0.0, 0.0, 0.0, 1.0], (6000, 1)), np.random.default_rng(1))
    columns = tally.columns()
    assert_probabilities_agree(columns["p_lowest"], np.array([1, 1, 1, 0]) / 3, 6000)
    assert columns["rank_q50"].tolist() == [2, 2, 2, 4]


def test_binned_ranks_stay_within_their_bin_and_exact_at_the_ends(monkeypatch):
    monkeypatch.setattr(ranks, "_MOST_CELLS", 0)
    rng = np.random.default_rng(1)
    draws = rng.normal(np.linspace(0, 10, 2000), 1, (400, 2000))
    tally = RankTally(np.arange(2000))
    tally.add(draws, rng)
    columns, rank = tally.columns(), stats.rankdata(draws, axis=1)
    assert len(tally.edges) < 70
    np.testing.assert_allclose(columns["p_highest"], (rank == 2000).mean(axis=0))
    np.testing.assert_allclose(columns["p_lowest"], (rank == 1).mean(axis=0))
    exact = np.quantile(rank, 0.5, axis=0, method="inverted_cdf").astype(int)
    assert (tally.bin_of_rank[columns["rank_q50"] - 1] == tally.bin_of_rank[exact - 1]).all()


def test_groups_by_draws_is_never_held(fit):
    rng = np.random.default_rng(1)
    posterior = fit("binomial", rng.binomial(30, rng.beta(3, 7, 20_000)), 30)
    tracemalloc.start()
    table = decide(*posterior, seed=1).groups
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000 * 8 / 2  # ranks rest on 1,000 draws here
    assert table["p_highest"].sum() == pytest.approx(1)


@pytest.mark.parametrize(("name", "threshold"), [("binomial", 70), ("poisson", -1)])
def test_a_threshold_on_the_wrong_scale_is_refused(simulated, name, threshold):
    with pytest.raises(UserError, match=f"threshold: {threshold} is compared with"):
        decide(*simulated(name), threshold=threshold, seed=1)


def test_log_ratios_are_also_given_as_ratios(fit):
    posterior = fit("normal", [-0.9, -0.2, -1.4, 0.1, -0.5], se=np.full(5, 0.3))
    tables = decide(*posterior, natural_scale="ratio", seed=1)
    np.testing.assert_allclose(np.log(tables.groups["ratio_q2.5"]), tables.groups["q2.5"])
    mu, tau, _ = tables.population.to_dict("records")
    assert mu["ratio_q50"] == pytest.approx(np.exp(mu["q50"])) and np.isnan(tau["ratio_q50"])


def test_a_difference_from_a_centre_with_no_mean_has_none(schools):
    table = decide(*schools(3, mu="flat", tau="flat"), seed=1).groups
    assert table["vs_population_mean"].isna().all() and table["vs_population_q2.5"].notna().all()


def test_adjustment_clears_hospitals_of_equal_quality_and_unequal_case_mix(fit):
    rng = np.random.default_rng(1)
    hospital = np.repeat(np.arange(20), 400)
    emergency = (rng.random(len(hospital)) < np.linspace(0.05, 0.95, 20)[hospital]) * 1.0
    died = rng.random(len(hospital)) < np.where(emergency, 0.3, 0.05)
    crude = decide(*fit("binomial", died, group=hospital), seed=1).groups
    assert crude["stands_out"].iloc[[0, -1]].tolist() == ["below", "above"]
    assert (crude["stands_out"] != "").sum() >= 6

    admission = Predictor("admission", emergency, level="emergency", reference="elective")
    adjusted = decide(
        *fit("logistic", died, group=hospital, covariates=(admission,)), seed=1
    ).groups
    assert (adjusted["stands_out"] == "").all()
    effect, theta = (rows for _, rows in adjusted.groupby("parameter"))
    np.testing.assert_allclose(np.log(theta["odds_ratio_q97.5"]), effect["q97.5"])
    np.testing.assert_array_equal(theta["observed"], np.bincount(hospital, died))
    risk = np.where(emergency, died[emergency == 1].mean(), died[emergency == 0].mean())
    np.testing.assert_allclose(theta["expected"], np.bincount(hospital, risk), rtol=0.02)
