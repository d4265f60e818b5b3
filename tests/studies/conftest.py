import pytest

from partialpool import families
from partialpool.hierarchy import ModelSpec, SimulationSpec
from partialpool.simulation import simulate


@pytest.fixture(scope="session")
def simulated():
    """A family on simulated data. A regression has the slope x unless `varying` is None."""

    def make(model, groups, size, truth, covariates=(), varying="x", center=True, **keys):
        varying = varying if model == "regression" else None
        spec = ModelSpec(model, levels=1 + len(groups), has_slope=varying is not None, **keys)
        plan = SimulationSpec(groups, size, truth, varying, covariates, center)
        return families.build(simulate(spec, plan, seed=1), spec)

    return make


@pytest.fixture(scope="session")
def reference_experiment(simulated):
    truth = {"mu[intercept]": 1, "mu[x]": -0.5, "tau[intercept]": 1, "tau[x]": 0.7, "sigma": 1}
    priors = {"mu": "normal(0, 3)", "tau": "uniform(0, 10)", "sigma": "uniform(0, 10)"}
    return simulated("regression", (75,), 5, truth, center=False, correlated=False, priors=priors)
