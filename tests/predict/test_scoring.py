import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from partialpool.predict.scoring import row_log_likelihoods
from tests.support.fitting import simulated

MODELS = {
    "binomial": ((4, 3), {"mu": 0, "tau": 1, "concentration": 5}, ()),
    "poisson": ((5,), {"rate": 2, "shape": 3, "coef": 0.5}, ("z",)),
    "logistic": ((5,), {"mu": 1, "tau": 1, "coef": 0.5}, ("z",)),
    "regression": ((5,), {"mu": 1, "tau": 1, "rho": 0, "sigma": 1, "coef": 0.5}, ("z",)),
}


@pytest.mark.parametrize("model", MODELS)
def test_the_log_likelihood_is_that_of_each_row(model):
    groups, truth, covariates = MODELS[model]
    engine = simulated(model, groups, 6, truth, 1, covariates)
    data, factors = engine.data, np.array([1, 0.8, 0.5])
    state = {name: value * factors for name, value in data.truth.population.items()}
    effects = {name: np.outer(factors, values) for name, values in data.truth.groups.items()}
    own = [values[:, len(data.parent_labels) + data.group] for values in effects.values()]
    z = np.outer(state["coef[z]"], data.covariates[0].centred) if covariates else 0
    by_row = {
        "binomial": lambda y: stats.binom.logpmf(y, data.size, own[0]),
        "poisson": lambda y: stats.poisson.logpmf(
            y, data.size * own[0] * np.exp(z) / np.exp(z).mean(axis=1, keepdims=True)
        ),
        "logistic": lambda y: stats.bernoulli.logpmf(y, expit(state["mu"][:, None] + own[0] + z)),
        "regression": lambda y: stats.norm.logpdf(
            y, own[0] + own[1] * data.varying.centred + z, state["sigma"][:, None]
        ),
    }[model](data.outcome)
    assert row_log_likelihoods(engine, state, effects, data) == pytest.approx(by_row)
