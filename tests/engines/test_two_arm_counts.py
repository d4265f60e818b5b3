"""The exact likelihoods of two arms' counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.engines.arms.comparisons import comparisons_of
from partialpool.model.arms import Arms, Baselines
from partialpool.predict.scoring import row_log_likelihoods
from partialpool.sampler.settings import SamplerSettings
from partialpool.studies.calibration import analytic_route, calibrate_once, frozen
from partialpool.studies.crosscheck import crosscheck
from partialpool.studies.ranks import summarise_ranks
from partialpool.studies.textbook import sample_textbook
from partialpool.verify.audit.identity import audit
from tests.support.fitting import fit
from tests.support.two_arms import (
    MEASURES,
    Setting,
    arms_engine,
    moderated_counts,
    overall_interval,
    simulated_counts,
)

# No events, a zero cell each way, nothing but events, and large counts.
ARMS = Arms(
    np.array([[0.0, 0, 4, 12, 900], [0, 3, 0, 9, 410]]),
    np.array([[300.0, 80, 50, 12, 4000], [100, 40, 60, 9, 2000]]),
    Baselines(-2.5, 1.5),
)


def test_the_odds_ratios_likelihood_is_scipys():
    effects = np.array([-1.3, 0, 0.4])[:, None] + np.zeros(5)
    effects[:, -1] /= 5  # further out, SciPy's probability underflows
    treated, total, subjects = ARMS.events[0], ARMS.events.sum(axis=0), ARMS.trials.sum(axis=0)
    wanted = stats.nchypergeom_fisher.logpmf(
        treated, subjects, ARMS.trials[0], total, np.exp(effects)
    )
    assert comparisons_of("log_odds_ratio", ARMS).at(effects) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("measure", "effect"), [(MEASURES[1], np.log(0.5)), (MEASURES[2], 0.02)])
def test_integrated_likelihoods_are_plain_integrals_over_the_baseline(measure, effect):
    def risks(control):
        return np.array([control + effect if "difference" in measure else control / 2, control])

    found = comparisons_of(measure, ARMS).at(np.full((1, 5), effect))[0]
    for events, trials, value in zip(ARMS.events.T[:3], ARMS.trials.T, found, strict=False):

        def integrand(baseline, events=events, trials=trials):
            def gap(x):
                p, shares = risks(0.98 * expit(x)), trials / trials.sum()
                if "difference" in measure:
                    return shares @ np.log(p / (1 - p)) - baseline
                return -shares @ np.log1p(-p) - np.logaddexp(0, baseline)

            p = risks(0.98 * expit(optimize.brentq(gap, -100, 20)))
            return stats.binom.pmf(events, trials, p).prod() * stats.norm.pdf(baseline, -2.5, 1.5)

        assert value == pytest.approx(np.log(integrate.quad(integrand, -12, 0)[0]), abs=1e-3)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_likelihood_sums_to_one_and_is_that_of_the_simulated_counts(measure):
    a, c = (counts.ravel() * 1.0 for counts in np.indices((7, 4)))
    if measure == "log_odds_ratio":
        a, c = a[a + c == 3], c[a + c == 3]
    every = Arms(np.array([a, c]), np.array([6 + 0 * a, 3 + 0 * c]), Baselines(-1, 0.8))
    chances = np.exp(comparisons_of(measure, every).at(np.full((1, len(a)), -0.3))[0])
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    one, count = comparisons_of(measure, every.take(np.array([0]))), 20_000
    drawn = one.simulate(np.full((count, 1), -0.3), np.random.default_rng(1))
    shares = ((drawn[0] == a) & (drawn[1] == c)).mean(axis=0)
    assert (np.abs(shares - chances) < 4 * np.sqrt((chances + 1 / count) / count)).all()


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("has_effect", [False, True])
def test_intervals_hold_the_truth_with_rare_events_and_unequal_arms(measure, has_effect):
    """The median of the estimates must be right too, since wide intervals could hide a bias."""
    mu = has_effect * (-0.004 if measure == "risk_difference" else -0.7)
    setting, rng, count = Setting(measure, 0.004, 4, 25, 150, mu, 0), np.random.default_rng(1), 20
    tables = [simulated_counts(setting, rng) for _ in range(count)]
    low, middle, high = np.transpose([overall_interval(arms_engine(t, measure)) for t in tables])
    assert np.sum((mu < low) | (high < mu)) <= stats.binom.isf(0.003, count, 0.05)
    assert abs(middle.mean() - mu) < 3.5 * stats.sem(middle)


def equal_risks():
    """One risk of 1 in 2,000, with five times the events in a treated arm five times the size."""
    events = {"a": [1] * 10 + [0] * 38, "c": [0] * 10 + [1] * 2 + [0] * 36}
    return pd.DataFrame({"study": range(48), **events, "n1": 400, "n0": 80})


@pytest.mark.parametrize("measure", MEASURES)
def test_equal_risks_are_not_told_apart_unless_the_approximation_is_asked_for(measure):
    low, _, high = overall_interval(arms_engine(equal_risks(), measure))
    assert low < 0 < high
    if "ratio" in measure:
        assert overall_interval(arms_engine(equal_risks(), measure, likelihood="normal"))[2] < 0


def test_three_events_against_none_are_not_a_clear_ratio():
    """With equal risks, one arm has all of three events one time in four."""
    table = pd.DataFrame({"study": range(12), "a": 0, "c": [1] * 3 + [0] * 9, "n1": 90, "n0": 90})
    low, middle, high = overall_interval(arms_engine(table, "log_odds_ratio"))
    assert low < middle < 0 < high


def test_a_study_with_no_events_gets_the_populations_estimate_and_moves_nothing():
    table = simulated_counts(
        Setting(MEASURES[0], 0.05, 2, 8, 100, -0.5, 0.3), np.random.default_rng(1)
    )
    empty = pd.DataFrame([{"study": "empty", "a": 0, "n1": 900, "c": 0, "n0": 100}])
    keys = {"priors": {"tau": "normal(0, 0.5)"}}
    without, both = (
        solve(arms_engine(rows, MEASURES[0], **keys), 1).tables
        for rows in (table, pd.concat([table, empty], ignore_index=True))
    )
    assert both.population["q50"].tolist() == pytest.approx(without.population["q50"], abs=1e-3)
    mu, tau = (both.population.iloc[k] for k in (0, 1))
    own = both.groups.iloc[-1]
    assert own["mean"] == pytest.approx(mu["mean"], abs=1e-3)
    assert own["sd"] ** 2 == pytest.approx(mu["sd"] ** 2 + tau["sd"] ** 2 + tau["mean"] ** 2, 1e-2)


@pytest.mark.parametrize("measure", MEASURES)
def test_moderators_and_several_comparisons_to_a_study_are_verified_and_recovered(measure):
    table, truth = moderated_counts(measure)
    found = fit(arms_engine(table, measure, covariates="dose"))
    assert not found.verdict.reasons
    population = found.solution.tables.population.set_index("parameter")
    for name, value in truth.items():
        assert abs(population.loc[name, "mean"] - value) < 3.5 * population.loc[name, "sd"]
    assert population.loc["coef[dose]", "q97.5"] < 0


@pytest.mark.parametrize("measure", MEASURES)
def test_the_audit_sees_wrong_counts_and_wrong_baselines(measure):
    right = arms_engine(moderated_counts(measure)[0], measure)
    arms = right.data.arms
    faults = [replace(arms, trials=arms.trials + np.array([[30], [0]]))]
    if arms.baselines:
        faults.append(replace(arms, baselines=replace(arms.baselines, sd=2 * arms.baselines.sd)))
    model = replace(right.model, priors={name: str(p) for name, p in right.priors.items()})
    for tried in (arms, *faults):
        engine = engines.build(replace(right.data, arms=tried), model)
        assert audit(engine, solve(engine, 1, 0.02)).passed == (tried is arms)


def test_rows_are_scored_by_their_counts():
    engine = arms_engine(equal_risks(), "log_odds_ratio")
    scores = row_log_likelihoods(
        engine, {"mu": np.zeros(1)}, {"theta": np.zeros((1, 48))}, engine.data
    )
    assert np.exp(scores[0, [0, 10, 47]]) == pytest.approx([5 / 6, 1 / 6, 1], abs=1e-5)


@pytest.mark.system
@pytest.mark.parametrize("measure", MEASURES)
def test_the_textbook_program_agrees(measure, executable):
    engine = arms_engine(moderated_counts(measure)[0], measure, covariates="dose")
    sample = sample_textbook(engine, executable("joint/two_arms"), SamplerSettings(), 1, cores=2)
    found = crosscheck(engine, sample, solve(engine, 1))
    assert found.conclusion == "agrees", found.verdict.reasons


@pytest.mark.system
@pytest.mark.parametrize("measure", MEASURES)
def test_ranks_of_the_truth_are_uniform(measure):
    table = simulated_counts(Setting(measure, 0.03, 3, 6, 60, 0, 0), np.random.default_rng(1))
    design = frozen(arms_engine(table, measure))
    ranks = [calibrate_once(design, {"analytic": analytic_route}, 1, k) for k in range(40)]
    found = summarise_ranks(pd.concat(ranks)).table
    assert found["passed"].all() and (found["replicates"] == 40).all()
