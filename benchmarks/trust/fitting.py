"""Families from plain arrays, and one default fit of each."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from partialpool import families, simulation
from partialpool.dataset import Dataset, Predictor
from partialpool.families.protocol import Family
from partialpool.hierarchy import ModelSpec, SamplerSettings, SimulationSpec
from partialpool.inference.analytic import solve
from partialpool.inference.results import Sample, Solution, Verdict
from partialpool.inference.sampling import sample
from partialpool.inference.tails import require_proper
from partialpool.inference.verification import verify
from partialpool.toolchain.programs import compile_program

STAN = Path(__file__).parents[2] / "stan"
Item, Result = TypeVar("Item"), TypeVar("Result")


def family_of(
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
) -> Family:
    """Without `group`, each row is a group. Further keywords go to ModelSpec."""
    y = np.asarray(outcome, dtype=np.float64)

    def column(values: ArrayLike) -> Any:
        return np.broadcast_to(np.asarray(values, dtype=np.float64), y.shape).copy()

    def predictor(name: str, values: ArrayLike) -> Predictor:
        centre = np.average(column(values), weights=column(size)) if center else 0
        return Predictor(name, column(values), float(centre))

    codes = np.arange(len(y)) if group is None else np.asarray(group, dtype=np.int64)
    count = int(codes.max()) + 1
    parent = np.arange(count) // per_region if per_region else None
    data = Dataset(
        labels=tuple(f"g{j}" for j in range(count)),
        group=codes,
        outcome=y,
        size=column(size),
        se=None if se is None else column(se),
        varying=None if x is None else predictor("x", x),
        covariates=tuple(predictor(*item) for item in (covariates or {}).items()),
        parent_labels=() if parent is None else tuple(f"r{r}" for r in range(parent[-1] + 1)),
        parent=parent,
    )
    levels = 3 if per_region else 2
    return families.build(data, ModelSpec(model, levels, has_slope=x is not None, **spec))


def simulated(
    model: str,
    groups: tuple[int, ...],
    size: float,
    truth: dict[str, float],
    seed: int,
    covariates: tuple[str, ...] = (),
    **spec: Any,
) -> Family:
    sloped = model == "regression"
    full = ModelSpec(model, 1 + len(groups), has_slope=sloped, **spec)
    plan = SimulationSpec(groups, size, truth, "x" if sloped else None, covariates)
    return families.build(simulation.simulate(full, plan, seed), full)


@dataclass(frozen=True)
class Fit:
    sample: Sample
    solution: Solution
    verdict: Verdict


def fit(family: Family, seed: int = 1, stan: Path = STAN) -> Fit:
    require_proper(family)
    executable = compile_program(stan / f"{family.spec.program}.stan")
    sampled, solution = sample(family, executable, SamplerSettings(), seed, 1), solve(family, seed)
    return Fit(sampled, solution, verify(family, sampled, solution))


def on_cores(work: Callable[[Item], Result], items: Iterable[Item], cores: int) -> Iterator[Result]:
    with ProcessPoolExecutor(cores) as pool:
        yield from pool.map(work, items)
