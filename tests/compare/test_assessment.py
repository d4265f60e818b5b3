import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from partialpool.compare.adjustment import observed_expected
from partialpool.compare.assessment import assess
from partialpool.compare.estimators.count_laws import BetaBinomial, UnequalRisks
from partialpool.compare.funnel_limits import ProportionFunnel, RateFunnel
from partialpool.engines.count_rows import CountRows
from partialpool.model.likelihoods.binomial import LIKELIHOOD


def test_every_engine_is_assessed_repeatably(every_engine):
    engine, solution = every_engine
    found = pickle.loads(pickle.dumps(assess(engine, solution, 1)))
    assert found.held_out.groups.equals(assess(engine, solution, 1).held_out.groups)
    assert found.held_out.scored == engine.data.group_count
    assert found.classical.choice in ("none", "complete")
    own = found.table[found.table.method == "none"]
    for funnel in found.funnels:
        estimates = own[own.parameter == funnel.parameter]["mean"].iloc[found.held_out.groups.unit]
        assert funnel.estimate == pytest.approx(estimates.to_numpy(), abs=1e-6)
        (low, high), (lower, higher) = (funnel.limits(funnel.precision, p) for p in (0.95, 0.998))
        assert (
            np.diff([lower, low, np.full(len(low), funnel.centre), high, higher], axis=0) >= 0
        ).all()
    if found.adjustment is not None:
        assert found.adjustment.expected.sum() == pytest.approx(found.adjustment.observed.sum())


@pytest.mark.parametrize("coverage", [0.95, 0.998])
@pytest.mark.parametrize("size", [7.0, 60.0, 5000.0])
def test_a_count_is_outside_the_funnel_when_its_mid_p_area_is(size, coverage):
    counts, nothing = np.arange(size + 1), np.empty(0)
    for kind, law, precision in [
        (ProportionFunnel, stats.binom(size, 0.1), size),
        (RateFunnel, stats.poisson(size / 10), size / 10),
    ]:
        funnel = kind("theta", nothing, nothing, "", 0.1, False)
        low, high = funnel.limits(np.array([precision]), coverage)
        outside = np.abs(law.cdf(counts) - law.pmf(counts) / 2 - 0.5) > coverage / 2
        assert np.array_equal((counts / size < low) | (counts / size > high), outside)


def test_equal_groups_with_unequal_case_mix_stay_inside_the_adjusted_funnel(rows, fit):
    rng, group = np.random.default_rng(1), np.repeat(np.arange(400), 4)
    offset = rng.normal(-1.5, 0.7, 400)[group] + rng.normal(0, 1, 1600)
    data = rows(group, rng.binomial(100, expit(offset)), np.full(1600, 100), offset=offset)
    shares = []
    for fitted in (fit(data, "logistic"), fit(replace(data, offset=None), "binomial")):
        funnel = assess(*fitted, 1).funnels[0]
        low, high = funnel.limits(funnel.precision, 0.95)
        shares.append(np.mean((funnel.estimate < low) | (funnel.estimate > high)))
    assert abs(shares[0] - 0.05) < 3 * np.sqrt(0.05 * 0.95 / 400)
    assert shares[1] > 0.5


def test_expected_counts_follow_outside_risks(rows, fit):
    risks = np.array([0.1, 0.3, 0.2, 0.2, 0.5])
    data = rows(list("aabbc"), [1, 3, 2, 2, 5], [10] * 5, offset=logit(risks))
    found = observed_expected(*fit(data, "logistic"))
    assert found.crude_rate.tolist() == [0.2, 0.2, 0.5]
    assert found.expected.tolist() == pytest.approx([4, 4, 5])
    assert found.expected_outside.tolist() == pytest.approx([4, 4, 5])


@pytest.mark.parametrize("concentration", [0.5, 30, 3000, 1e7])
@pytest.mark.parametrize("trials", [40, 1000, 20_000])
def test_beta_binomial_tail_areas(concentration, trials):
    counts = np.arange(trials + 1.0)
    masses = stats.betabinom.pmf(counts, trials, 0.3 * concentration, 0.7 * concentration)
    exact = masses.cumsum() - masses / 2
    chosen = np.searchsorted(masses.cumsum(), [1e-5, 0.01, 0.5, 0.99, 1 - 1e-5])
    law = BetaBinomial(counts[chosen], np.full(5, float(trials)), np.full((1, 1, 1), concentration))
    found = law.below(np.full((1, 1, 5), logit(0.3))).ravel()
    assert stats.norm.ppf(found) == pytest.approx(stats.norm.ppf(exact[chosen]), abs=0.02)


@pytest.mark.parametrize("level", [-2.0, 0.0, 2.0])
def test_tail_areas_of_unequal_risks_are_near_the_exact_convolution(level):
    logits, masses = np.random.default_rng(1).normal(0, 1, 60), np.ones(1)
    for risk in expit(logits + level):
        masses = np.convolve(masses, [1 - risk, risk])
    for count in np.searchsorted(masses.cumsum(), [1e-3, 0.05, 0.5, 0.95, 1 - 1e-3]):
        outcome, ones = 1.0 * (np.arange(60) < count), np.ones(60)
        rows = CountRows(LIKELIHOOD, np.zeros(60, dtype=int), outcome, ones, ones[:, None], logits)
        found = UnequalRisks(rows, rows.sets, logits[None, None]).below(np.full((1, 1, 1), level))
        exact = masses[: count + 1].sum() - masses[count] / 2
        assert stats.norm.ppf(found.item()) == pytest.approx(stats.norm.ppf(exact), abs=0.1)
