"""Data from any engine, with the values that made them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partialpool import engines
from partialpool.arrays import Floats
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design, Factor, Predictor, Truth
from partialpool.model.draws import State
from partialpool.model.priors.choice import keys_covering, require_known
from partialpool.model.priors.density import draw_from_prior, location_moments
from partialpool.model.simulation_plan import SimulationPlan

_VALID: dict[str, tuple[str, Callable[[float], bool]]] = {
    "location": ("finite", math.isfinite),
    "positive": ("at least 0", lambda value: value >= 0),
    "probability": ("between 0 and 1", lambda value: 0 < value < 1),
    "correlation": ("between -1 and 1", lambda value: -1 <= value <= 1),
}


def _labels(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1))


def blank_design(model: Model, plan: SimulationPlan, rng: np.random.Generator) -> Design:
    """The planned rows, with outcomes of unit scale from which default priors can be set."""
    count, measured = math.prod(plan.groups), not model.likelihood.is_count
    rows_each = max(1, round(plan.size)) if measured or model.fixed else 1
    group = np.repeat(np.arange(count), rows_each)
    size = np.full(len(group), 1.0 if measured else plan.size / rows_each)

    def predictor(column: str) -> Predictor:
        values = rng.standard_normal(len(group))
        return Predictor(column, values, float(values.mean()) if plan.center else 0.0)

    pilot: Floats = rng.standard_normal(len(group)) if measured else rng.uniform(size=len(group))
    parents = [Factor(_labels("r", n), group // plan.groups[-1]) for n in plan.groups[:-1]]
    groups = Factor(_labels("g", count), group, tuple(map(predictor, model.slopes)))
    return Design(
        (*parents, groups),
        outcome=pilot if measured else np.floor(size / 2 + pilot),
        size=size,
        covariates=tuple(map(predictor, model.fixed)),
    )


def draw_truth(engine: Engine, given: dict[str, float], rng: np.random.Generator) -> State:
    """One value of each parameter that has a prior: as given, or else drawn from that prior."""
    require_known(given, engine.priors, "simulate.truth")
    state = {}
    for name, prior in engine.priors.items():
        kind = engine.model.kind_of(name)
        key = next((key for key in keys_covering(name, prior) if key in given), None)
        if key is not None:
            wanted, valid = _VALID[kind]
            if not valid(given[key]):
                raise UserError(f"simulate.truth: {key} must be {wanted}, not {given[key]}.")
            state[name] = np.array([given[key]], dtype=np.float64)
        elif prior.name in ("contrast", "averaged"):
            state[name] = np.zeros(1)  # drawn below, jointly
        elif prior.proper:
            state[name] = draw_from_prior(prior, kind, 1, rng)
        else:
            raise UserError(
                f"simulate.truth: {name} cannot be drawn from the improper prior {prior}. "
                "Give its true value, or a proper prior."
            )
    tied = [n for n, prior in engine.priors.items() if prior.column or prior.name == "averaged"]
    if tied:  # only a file's design has categories, and none of its values is given
        mean, precision = location_moments([engine.priors[name] for name in tied])
        values = rng.multivariate_normal(mean, np.linalg.inv(precision), 1).T
        state |= {n: np.exp(v) if n == "rate" else v for n, v in zip(tied, values, strict=True)}
    return state


def resimulate(engine: Engine, truth: State, rng: np.random.Generator) -> Design:
    """New group effects and outcomes, on the design of the engine's data."""
    rows = engine.data
    unseen = Cases.unseen(rows)
    effects = engine.draw_cases(truth, unseen, rng)
    return replace(
        engine.simulated(truth, effects, rng),
        table=None,
        truth=Truth(
            {name: float(values[0]) for name, values in truth.items()},
            {name: values[0] for name, values in effects.items()},
        ),
    )


def simulate(model: Model, plan: SimulationPlan, seed: int) -> Design:
    rng = np.random.default_rng([seed, *b"simulate"])
    engine = engines.build(blank_design(model, plan, rng), model)
    return resimulate(engine, draw_truth(engine, plan.truth, rng), rng)
