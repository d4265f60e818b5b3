"""The other estimators and the checks, beside an exact likelihood of two arms' counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from partialpool.checks.criticism import criticise
from partialpool.compare.assessment import assess
from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.engines.analytic.solution import solve
from partialpool.results import PROBABILITIES
from tests.support.two_arms import MEASURES, Setting, arms_engine, simulated_counts

TABLE = pd.DataFrame(
    [(56, 70, 48, 80), (0, 90, 2, 30), (3, 120, 5, 40), (0, 60, 0, 20), (9, 45, 2, 15)],
    columns=["a", "n1", "c", "n0"],
).assign(study=list("ABCDE"))


def conditional(table, log_ratio):
    a, n1, c, n0 = (table[name].to_numpy() for name in ("a", "n1", "c", "n0"))
    return stats.nchypergeom_fisher(n1 + n0, n1, a + c, np.exp(log_ratio)).logpmf(a).sum()


def test_own_and_common_odds_ratios_are_the_conditional_maxima():
    engine = arms_engine(TABLE, "log_odds_ratio")
    rows = assess(engine, solve(engine, 1, 0.02), 1).table.set_index(["method", "group"])
    for found, table in ((rows.loc["none", "C"], TABLE[2:3]), (rows.loc["complete", "D"], TABLE)):
        best = optimize.minimize_scalar(lambda x, t=table: -conditional(t, x), bounds=(-5, 5))
        assert found["mean"] == pytest.approx(best.x, abs=1e-3)
        falls = [-best.fun - conditional(table, found[limit]) for limit in ("q2.5", "q97.5")]
        assert falls == pytest.approx([stats.chi2.ppf(0.95, 1) / 2] * 2, abs=1e-3)
    assert rows.loc["none", "mean"].isna().tolist() == [False, True, False, True, False]


def test_own_risk_differences_are_as_observed_with_newcombes_limits():
    engine = arms_engine(TABLE, "risk_difference")
    estimates = point_estimates(solve(engine, 1, 0.02))
    own = estimators_of(engine).unpooled(estimates, PROBABILITIES)["theta"]
    assert own[:, 0] == pytest.approx(TABLE["a"] / TABLE["n1"] - TABLE["c"] / TABLE["n0"])
    treated, control = (
        stats.binomtest(*k).proportion_ci(method="wilson") for k in ((56, 70), (48, 80))
    )
    low = 0.2 - np.hypot(0.8 - treated.low, control.high - 0.6)
    high = 0.2 + np.hypot(treated.high - 0.8, 0.6 - control.low)
    assert own[0, [2, -1]] == pytest.approx([low, high])


def test_held_out_scores_and_tail_areas_are_plain_sums():
    engine = arms_engine(TABLE, "log_odds_ratio")
    estimators, node = estimators_of(engine), np.array([[0.3, 0.5]])
    found = estimators.predict(estimators, node, np.arange(3), tails=True)
    mu, tau = (engine.hyperparameters(node)[name].mean.item() for name in ("mu", "tau"))
    z = np.linspace(-5, 5, 201)
    weights = stats.norm.pdf(z) * 0.05
    for j, (a, n1, c, n0) in enumerate(TABLE.iloc[:3, :4].to_numpy()):
        law = stats.nchypergeom_fisher(n1 + n0, n1, a + c, np.exp(mu + tau * z))
        chances = law.pmf(np.arange(a + 1)[:, None]) @ weights
        assert found.log_score[0, j] == pytest.approx(np.log(chances[-1]), abs=1e-3)
        assert found.below[0, j, 0] == pytest.approx(chances.sum() - chances[-1] / 2, abs=3e-3)


@pytest.mark.parametrize("measure", MEASURES)
def test_sparse_studies_raise_no_flag_and_a_planted_outlier_is_named(measure):
    table = simulated_counts(Setting(measure, 0.01, 3, 20, 150, 0, 0), np.random.default_rng(1))
    engine = arms_engine(table, measure)
    solution = solve(engine, 1, 0.02)
    state = engine.draw_state(solution.draws[:1000], np.random.default_rng(1))
    assert not [found.text for found in criticise(engine, state, 1).sentences if found.flagged]
    assert not assess(engine, solution, 1).held_out.groups["outlying"].any()
    table.loc[4, ["a", "n1", "c", "n0"]] = 1, 600, 40, 200
    engine = arms_engine(table, measure)
    groups = assess(engine, solve(engine, 1, 0.02), 1).held_out.groups
    assert groups.loc[groups["outlying"], "group"].tolist() == ["s4"]
