"""How near each method comes to the truth, over many simulated data sets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.compare.table import pooling_table
from partialpool.engines.analytic.solution import solve
from partialpool.model.description import STRENGTH, Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.simulation import blank_design, draw_truth, resimulate
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.studies.replicates import PRECISION, or_failure, replicate_rng
from partialpool.studies.scores import score

_NO_SPREAD = 1e-9  # stands for 0, at which a concentration or shape is infinite


def sizes_around(size: float) -> tuple[float, ...]:
    """Half and four times the size. A whole size stays whole, and is not halved to below 3."""
    half = size / 2 if size % 1 else max(math.ceil(size / 2), min(size, 3))
    return tuple(dict.fromkeys(map(float, (half, size, 4 * size))))


def with_spread(model: Model, truth: State, multiplier: float) -> State:
    # Only a population's strength is a spread between groups: a gamma outcome has a `shape` too.
    powers = {"tau": 1, STRENGTH.get(model.groups.population): -2}
    return {
        name: value * max(multiplier, _NO_SPREAD) ** powers.get(name.partition("[")[0], 0)
        for name, value in truth.items()
    }


def _replicate(
    blank_of: Callable[[np.random.Generator], Design],
    model: Model,
    given: dict[str, float],
    spread: float,
    seed: int,
    number: int,
) -> pd.DataFrame:
    rng = replicate_rng(seed, "recover", number)
    blank = engines.build(blank_of(rng), model)
    truth = with_spread(model, draw_truth(blank, given, rng), spread)
    engine = engines.build(resimulate(blank, truth, rng), model)
    solution = solve(engine, int(rng.integers(2**31)), PRECISION)
    return score(engine, pooling_table(engine, solution))


def recover_once(
    model: Model,
    plan: SimulationPlan,
    sizes: Sequence[float],
    spreads: Sequence[float],
    seed: int,
    number: int,
    rows: Design | None = None,
) -> pd.DataFrame:
    """Replicate `number` at every size and spread, or at every spread on a file's `rows`."""
    designs: dict[float, Callable[[np.random.Generator], Design]]
    if rows is None:
        designs = {
            size: partial(blank_design, model, replace(plan, size=size))
            for size in sizes or sizes_around(plan.size)
        }
    else:
        designs = {round(rows.row_count / rows.group_count, 1): lambda _: rows}
    parts = [
        or_failure(
            partial(_replicate, designs[size], model, plan.truth, spread, seed, number)
        ).assign(size=size, spread=spread, replicate=number)
        for size, spread in product(designs, dict.fromkeys(spreads))
    ]
    return pd.concat(parts, ignore_index=True)
