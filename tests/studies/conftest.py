import pytest

from partialpool import engines
from partialpool.model.simulation import simulate
from partialpool.model.simulation_plan import SimulationPlan
from tests.support.fitting import model_of


@pytest.fixture(scope="session")
def simulated():
    """A family on simulated data. A regression has the slope x unless `varying` is None."""

    def make(model, groups, size, truth, covariates=(), varying="x", center=True, **keys):
        varying = varying if model == "regression" else None
        spec = model_of(model, 1 + len(groups), varying is not None, covariates, **keys)
        plan = SimulationPlan(groups, size, truth, center)
        return engines.build(simulate(spec, plan, seed=1), spec)

    return make


@pytest.fixture(scope="session")
def reference_experiment(simulated):
    truth = {"mu[intercept]": 1, "mu[x]": -0.5, "tau[intercept]": 1, "tau[x]": 0.7, "sigma": 1}
    priors = {"mu": "normal(0, 3)", "tau": "uniform(0, 10)", "sigma": "uniform(0, 10)"}
    return simulated("regression", (75,), 5, truth, center=False, correlated=False, priors=priors)
