"""Engines from plain arrays, and one default fit of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from partialpool import engines
from partialpool.data.grouping import Grouping
from partialpool.engines.analytic.solution import solve
from partialpool.engines.analytic.tails import require_proper
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.model import simulation
from partialpool.model.design import Design, Predictor
from partialpool.model.keys import named_model
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.results import Sample, Solution, Verdict
from partialpool.sampler.sampling import sample, sample_afresh
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.toolchain.programs import compile_program
from partialpool.verify.second_opinion import settle

STAN = Path(__file__).parents[2] / "stan"


def design_of(
    labels, group, outcome, size, se=None, *, varying=None, parent_labels=(), parent=None, **others
):
    """`parent` is by group."""
    grouping = Grouping(tuple(labels), np.asarray(group), tuple(parent_labels), parent)
    return Design(grouping.factors([varying] if varying else []), outcome, size, se, **others)


def model_of(name, levels=2, has_slope=False, covariates=(), **keys):
    factors = ("parent", "group")[3 - levels :]
    return named_model(name, factors, slopes=["x"] * has_slope, fixed=covariates, **keys)


def model_for(data, name, **keys):
    """The named model, with the factors and predictors of this design."""
    return named_model(
        name,
        ("parent", "group")[-len(data.factors) :],
        slopes=[slope.column for slope in data.factors[-1].slopes],
        fixed=list(dict.fromkeys(covariate.column for covariate in data.covariates)),
        **keys,
    )


def engine_of(
    model: str,
    outcome: ArrayLike,
    size: ArrayLike = 1.0,
    *,
    group: ArrayLike | None = None,
    se: ArrayLike | None = None,
    x: ArrayLike | None = None,
    covariates: dict[str, ArrayLike] | None = None,
    per_region: int | None = None,
    center: bool = True,
    **spec: Any,
) -> Engine:
    """Without `group`, each row is a group. Further keywords go to `named_model`."""
    y = np.asarray(outcome, dtype=np.float64)

    def column(values: ArrayLike) -> Any:
        return np.broadcast_to(np.asarray(values, dtype=np.float64), y.shape).copy()

    def predictor(name: str, values: ArrayLike) -> Predictor:
        centre = np.average(column(values), weights=column(size)) if center else 0
        return Predictor(name, column(values), float(centre))

    codes = np.arange(len(y)) if group is None else np.asarray(group, dtype=np.int64)
    count = int(codes.max()) + 1
    parent = np.arange(count) // per_region if per_region else None
    data = design_of(
        tuple(f"g{j}" for j in range(count)),
        codes,
        y,
        column(size),
        se=None if se is None else column(se),
        varying=None if x is None else predictor("x", x),
        covariates=tuple(predictor(*item) for item in (covariates or {}).items()),
        parent_labels=() if parent is None else tuple(f"r{r}" for r in range(parent[-1] + 1)),
        parent=parent,
    )
    return engines.build(data, model_for(data, model, **spec))


def simulated(
    model: str,
    groups: tuple[int, ...],
    size: float,
    truth: dict[str, float],
    seed: int,
    covariates: tuple[str, ...] = (),
    center: bool = True,
    **spec: Any,
) -> Engine:
    sloped = model == "regression"
    full = model_of(model, 1 + len(groups), sloped, covariates, **spec)
    plan = SimulationPlan(groups, size, truth, center)
    return engines.build(simulation.simulate(full, plan, seed), full)


@dataclass(frozen=True)
class Fit:
    sample: Sample
    solution: Solution
    verdict: Verdict


def _executable(engine: Engine, stan: Path) -> Path:
    return compile_program(stan / f"{choose_engine(engine.model).program}.stan")


def sampled(engine: Engine, seed: int = 1, stan: Path = STAN, **settings: Any) -> Sample:
    return sample(engine, _executable(engine, stan), SamplerSettings(**settings), seed, 1)


def resampler(engine: Engine, seed: int = 1, stan: Path = STAN) -> Callable[[Sample, int], Sample]:
    return partial(sample_afresh, engine, _executable(engine, stan), seed, 1)


def fit(engine: Engine, seed: int = 1, stan: Path = STAN, **settings: Any) -> Fit:
    require_proper(engine)
    first, solution = sampled(engine, seed, stan, **settings), solve(engine, seed)
    drawn, verdict = settle(engine, first, solution, resampler(engine, seed, stan))
    return Fit(drawn, solution, verdict)
