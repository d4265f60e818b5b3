from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from partialpool.checks.small_studies import small_studies
from partialpool.data import read_datasets
from partialpool.data.measures import estimates_to_show
from partialpool.model.arms import Arms
from partialpool.model.design import Design, Factor, Predictor
from tests.support import magnesium
from tests.support.real_data import analysis_of


def studies(y, se, **more):
    factor = Factor(tuple(map(str, range(len(y)))), np.arange(len(y)))
    return Design((factor,), y, np.ones(len(y)), se, **more)


def trials(**changes):
    return read_datasets(analysis_of(**magnesium.KEYS | changes).reading(), magnesium.TRIALS)[()]


def test_the_magnesium_trials_give_metafors_statistic():
    assert small_studies(trials(likelihood="normal")).z == pytest.approx(-4.67, abs=0.005)
    exact = small_studies(trials())
    assert exact.flagged and exact.limit[1] < 0 < exact.limit[2]


def test_the_unit_of_the_estimates_does_not_matter():
    data = trials(likelihood="normal")
    rescaled = replace(data, outcome=1e6 + 1e-4 * data.outcome, se=1e-4 * data.se)
    assert small_studies(rescaled).z == pytest.approx(small_studies(data).z, abs=1e-3)


def test_there_is_no_test_where_it_could_not_work():
    rng = np.random.default_rng(1)
    y, se = rng.normal(size=20), rng.uniform(0.2, 1, 20)
    assert small_studies(studies(y, se)) is not None
    assert small_studies(studies(y[:9], se[:9])) is None
    assert small_studies(studies(y, np.ones(20))) is None
    assert small_studies(studies(y, se, covariates=(Predictor("se", se),))) is None


def test_a_trend_that_a_moderator_explains_is_not_flagged():
    rng = np.random.default_rng(1)
    dose = rng.uniform(0, 1, 40)
    se = 0.1 + 0.3 * dose + rng.uniform(0, 0.2, 40)
    y = rng.normal(4 * dose, se)
    assert small_studies(studies(y, se)).flagged
    assert not small_studies(studies(y, se, covariates=(Predictor("dose", dose),))).flagged


def _estimates(rng):
    se = rng.lognormal(-1, 0.6, 25)
    return studies(rng.normal(0.5, np.hypot(0.2, se)), se)


def _rare_events(rng):
    """A strong effect and few events, where an odds ratio's error depends on the ratio itself."""
    size = np.tile(rng.integers(40, 160, 40), (2, 1)).astype(float)
    risk = expit(np.array([rng.normal(-3.2, 0.3, 40), np.full(40, -2)]))
    arms = Arms(rng.binomial(size.astype(int), risk).astype(float), size)
    return studies(*estimates_to_show("log_odds_ratio", arms), arms=arms)


@pytest.mark.parametrize("draw", [_estimates, _rare_events])
def test_unbiased_studies_are_seldom_flagged(draw):
    rng, count = np.random.default_rng(1), 400
    share = np.mean([small_studies(draw(rng)).flagged for _ in range(count)])
    assert share < 0.01 + 4 * np.sqrt(0.01 * 0.99 / count)
