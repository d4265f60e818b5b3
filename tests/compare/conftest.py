from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.model.simulation import simulate
from partialpool.model.simulation_plan import SimulationPlan
from tests.support.fitting import design_of, model_for, model_of

DATA = Path(__file__).parents[2] / "data"
LINES = {"mu": 1, "tau": 0.8, "sigma": 1, "rho": 0.3, "coef": 0.5}
RATES = {"shape": 8, "coef": 0.3}

# The model, its groups, their size, the truth and the covariates.
SIMULATED = {
    "binomial": (model_of("binomial"), (8,), 600, {"rate": 0.4, "concentration": 40}, ()),
    "nested_binomial": (
        model_of("binomial", levels=3),
        (4, 3),
        25,
        {"mu": 0.5, "tau": 0.5, "concentration": 30},
        (),
    ),
    "normal": (model_of("normal"), (8,), 4, {"mu": 1, "tau": 1, "sigma": 1, "coef": 1}, ("z",)),
    "levels": (
        model_of("regression", known_sd=1),
        (8,),
        4,
        {"mu": 1, "tau": 1, "coef": 1},
        ("z",),
    ),
    "lines": (model_of("regression", has_slope=True), (10,), 5, LINES, ("z",)),
    "poisson": (model_of("poisson"), (10,), 4, RATES | {"rate": 3}, ("z",)),
    "nested_poisson": (
        model_of("poisson", levels=3),
        (5, 3),
        10,
        {"mu": 0.5, "tau": 0.4, "shape": 10},
        (),
    ),
    "logistic": (model_of("logistic"), (10,), 20, {"mu": -0.5, "tau": 0.6, "coef": 0.8}, ("z",)),
}


@pytest.fixture(scope="session")
def rows():
    def make(group, outcome, size=None, **others):
        numbers, labels = pd.factorize(np.asarray(group))
        size = np.ones(len(numbers)) if size is None else np.asarray(size, dtype=float)
        outcome = np.asarray(outcome, dtype=float)
        return design_of(tuple(map(str, labels)), numbers, outcome, size, **others)

    return make


@pytest.fixture(scope="session")
def fit():
    def run(data, model, **options):
        spec = (
            model_for(data, model, **options)
            if isinstance(model, str)
            else replace(model, **options)
        )
        engine = engines.build(data, spec)
        return engine, solve(engine, 1, 1e-3 if len(engine.coordinates) > 2 else None)

    return run


@pytest.fixture(scope="session")
def rats(rows, fit):
    table = pd.read_csv(DATA / "rat_tumours.csv")
    data = rows(table.experiment, table.tumours, table.rats)
    return fit(data, "binomial", priors={"rate": "beta(1, 1)", "concentration": "power(-1.5)"})


@pytest.fixture(scope="session")
def schools(rows, fit):
    table = pd.read_csv(DATA / "eight_schools.csv")
    data = rows(table.school, table.effect, se=table.se.to_numpy(float))
    return fit(data, "normal", priors={"mu": "flat", "tau": "flat"})


@pytest.fixture(scope="session")
def simulated(fit):
    @cache
    def make(name):
        spec, groups, size, truth, covariates = SIMULATED[name]
        spec, plan = replace(spec, fixed=covariates), SimulationPlan(groups, size, truth)
        return fit(simulate(spec, plan, 1), spec)

    return make


@pytest.fixture(params=SIMULATED)
def every_engine(request, simulated):
    return simulated(request.param)
