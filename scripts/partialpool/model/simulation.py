"""Data from any engine, with the values that made them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design, Factor, Predictor, Truth
from partialpool.model.draws import Effects, State
from partialpool.model.priors.choice import keys_covering, require_known
from partialpool.model.priors.density import draw_from_prior, location_moments
from partialpool.model.rows_table import with_outcomes
from partialpool.model.simulation_design import read_design, stated_design
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.model.simulation_truth import draw_jointly, true_values

if TYPE_CHECKING:
    from partialpool.data.files import Source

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
    if model.formula:
        return stated_design(model, plan, rng)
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


def _by_parameter(engine: Engine, keyed: dict[str, float]) -> dict[str, float]:
    """The true values that the user's keys give. The other parameters must have proper priors."""
    require_known(keyed, engine.priors, "simulate.truth")
    given = {}
    for name, prior in engine.priors.items():
        key = next((key for key in keys_covering(name, prior) if key in keyed), None)
        if key is not None:
            wanted, valid = _VALID[engine.model.kind_of(name)]
            if not valid(keyed[key]):
                raise UserError(f"simulate.truth: {key} must be {wanted}, not {keyed[key]}.")
            given[name] = keyed[key]
        elif not prior.proper:
            raise UserError(
                f"simulate.truth: {name} cannot be drawn from the improper prior {prior}. "
                "Give its true value, or a proper prior."
            )
    return given


def draw_truth(engine: Engine, keyed: dict[str, float], rng: np.random.Generator) -> State:
    """One value of each parameter that has a prior: as given, or else drawn from that prior."""
    given, state = _by_parameter(engine, keyed), {}
    if isinstance(engine, Multilevel):
        return draw_jointly(engine, given, rng)
    for name, prior in engine.priors.items():
        if name in given:
            state[name] = np.array([given[name]], dtype=np.float64)
        elif prior.name in ("contrast", "averaged"):
            state[name] = np.zeros(1)  # drawn below, jointly
        else:
            state[name] = draw_from_prior(prior, engine.model.kind_of(name), 1, rng)
    tied = [n for n, prior in engine.priors.items() if prior.column or prior.name == "averaged"]
    if tied:  # only a file's design has categories, and none of its values is given
        mean, precision = location_moments([engine.priors[name] for name in tied])
        values = rng.multivariate_normal(mean, np.linalg.inv(precision), 1).T
        state |= {n: np.exp(v) if n == "rate" else v for n, v in zip(tied, values, strict=True)}
    return state


def draw_data(engine: Engine, truth: State, rng: np.random.Generator) -> tuple[Design, Effects]:
    """New outcomes on the design of the engine's data, and the new effects behind them."""
    effects = engine.draw_cases(truth, Cases.unseen(engine.data), rng)
    return replace(engine.simulated(truth, effects, rng), table=None, truth=None), effects


def resimulate(engine: Engine, truth: State, rng: np.random.Generator) -> Design:
    """New data, with their true values."""
    data, effects = draw_data(engine, truth, rng)
    if isinstance(engine, Multilevel):
        return replace(data, truth=true_values(engine, truth | effects))
    population = {name: float(values[0]) for name, values in truth.items()}
    return replace(data, truth=Truth(population, {n: values[0] for n, values in effects.items()}))


def simulate(model: Model, plan: SimulationPlan, seed: int, source: Source | None = None) -> Design:
    """`source` is the file whose design is used, if the plan states none."""
    rng = np.random.default_rng([seed, *b"simulate"])
    rows = (
        blank_design(model, plan, rng) if plan.groups else read_design(model, plan.reading, source)
    )
    engine = engines.build(rows, model)
    data, table = resimulate(engine, draw_truth(engine, plan.truth, rng), rng), engine.data.table
    return replace(data, table=table and with_outcomes(table, data))


def true_groups(data: Design, model: Model) -> pd.DataFrame:
    """The rows of groups.csv: the labels that tell them apart, and each one's true `value`."""
    assert data.truth is not None
    if data.truth.by_factor:
        pairs = zip(model.terms, data.factors, strict=True)
        units = [pd.DataFrame({"factor": t.factor, "group": f.labels}) for t, f in pairs]
        units = [units[0][["group"]]] if model.from_keys and len(units) == 1 else units
    else:
        units = [pd.DataFrame({"group": data.parent_labels + data.labels})]
    if data.parent is not None:
        parents = data.parent_labels
        units[0]["parent"] = [""] * len(parents) + [parents[at] for at in data.parent]
    parts = [
        labels.assign(parameter=name, value=values)
        for labels, own in zip(units, data.truth.by_factor or [data.truth.groups], strict=True)
        for name, values in own.items()
    ]
    return pd.concat(parts, ignore_index=True)
