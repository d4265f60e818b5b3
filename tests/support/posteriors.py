"""Posteriors from the analytic route alone, so that these tests need no Stan."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.model.simulation import simulate
from partialpool.model.simulation_plan import SimulationPlan
from tests.support.fitting import design_of, model_for, model_of

DATA = Path(__file__).parents[2] / "data"
LINE = {"mu": 1, "tau": 0.8, "sigma": 1, "rho": 0.3}
PLANS = {
    "binomial": ("binomial", SimulationPlan((12,), 40, {"rate": 0.3, "concentration": 15})),
    "poisson": (
        "poisson",
        SimulationPlan((12,), 6, {"rate": 3, "shape": 5, "coef": 0.3}),
    ),
    "normal": (
        "normal",
        SimulationPlan((12,), 5, {"mu": 5, "tau": 1, "sigma": 1, "coef": 1}),
    ),
    "regression": ("regression", SimulationPlan((12,), 6, LINE)),
    "logistic": ("logistic", SimulationPlan((12,), 60, {"mu": -1, "tau": 0.7})),
    "nested_binomial": (
        "binomial",
        SimulationPlan((6, 3), 40, {"mu": 1, "tau": 0.6, "concentration": 20}),
    ),
    "nested_poisson": ("poisson", SimulationPlan((6, 3), 10, {"mu": 1, "tau": 0.5, "shape": 8})),
}


class Posterior(NamedTuple):
    engine: object
    state: dict
    solution: object


def posterior_of(data, spec):
    engine = engines.build(data, spec)
    solution = solve(engine, 1)
    nodes = solution.draws[: 4000 if engine.latent_count else None]
    return Posterior(engine, engine.draw_state(nodes, np.random.default_rng(1)), solution)


def _fit(model, outcome, size=1.0, group=None, priors=None, known_sd=None, **columns):
    outcome = np.asarray(outcome, dtype=float)
    group = np.arange(len(outcome)) if group is None else np.asarray(group)
    labels = tuple(f"g{number}" for number in range(group.max() + 1))
    data = design_of(labels, group, outcome, np.ones(len(outcome)) * size, **columns)
    spec = model_for(data, model, correlated=False, known_sd=known_sd, priors=priors)
    return posterior_of(data, spec)


@pytest.fixture(scope="session")
def fit():
    """Fit rows given as arrays. Groups are g0, g1, ..., one to a row unless `group` is given."""
    return _fit


@cache
def _simulated(name):
    model, plan = PLANS[name]
    spec = model_of(
        model, 1 + len(plan.groups), model == "regression", ["z"] * ("coef" in plan.truth)
    )
    return posterior_of(simulate(spec, plan, 1), spec)


@pytest.fixture(scope="session")
def simulated():
    return _simulated


@pytest.fixture(params=PLANS)
def any_engine(request):
    return _simulated(request.param)


@pytest.fixture(scope="session")
def rats():
    table = pd.read_csv(DATA / "rat_tumours.csv")
    priors = {"rate": "beta(1, 1)", "concentration": "power(-1.5)"}
    return _fit("binomial", table["tumours"], table["rats"].to_numpy(), priors=priors)


@pytest.fixture(scope="session")
def schools():
    """The first `count` of the eight schools."""
    table = pd.read_csv(DATA / "eight_schools.csv")

    @cache
    def first(count=8, **priors):
        rows = table[:count]
        return _fit("normal", rows["effect"], se=rows["se"].to_numpy(float), priors=priors)

    return first
