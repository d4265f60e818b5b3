"""How near each method comes to the truth, over many simulated data sets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from partialpool import engines
from partialpool.compare.table import pooling_table
from partialpool.engines.analytic.solution import solve
from partialpool.model.description import Model
from partialpool.model.draws import State
from partialpool.model.simulation import blank_design, draw_truth, resimulate
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.studies.replicates import PRECISION, or_failure, replicate_rng
from partialpool.studies.scores import score

# The power of the multiplier that each measure of spread is multiplied by.
_SPREAD_POWERS = {"tau": 1, "concentration": -2, "shape": -2}
_NO_SPREAD = 1e-9  # stands for 0, at which a concentration or shape is infinite


def sizes_around(size: float) -> tuple[float, ...]:
    """Half and four times the size. A whole size stays whole, and is not halved to below 3."""
    half = size / 2 if size % 1 else max(math.ceil(size / 2), min(size, 3))
    return tuple(dict.fromkeys(map(float, (half, size, 4 * size))))


def with_spread(truth: State, multiplier: float) -> State:
    return {
        name: value * max(multiplier, _NO_SPREAD) ** _SPREAD_POWERS.get(name.partition("[")[0], 0)
        for name, value in truth.items()
    }


def _replicate(
    model: Model, plan: SimulationPlan, spread: float, seed: int, number: int
) -> pd.DataFrame:
    rng = replicate_rng(seed, "recover", number)
    blank = engines.build(blank_design(model, plan, rng), model)
    truth = with_spread(draw_truth(blank, plan.truth, rng), spread)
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
) -> pd.DataFrame:
    """Replicate `number` at every size and spread."""
    parts = [
        or_failure(
            partial(_replicate, model, replace(plan, size=size), spread, seed, number)
        ).assign(size=size, spread=spread, replicate=number)
        for size, spread in product(
            dict.fromkeys(sizes or sizes_around(plan.size)), dict.fromkeys(spreads)
        )
    ]
    return pd.concat(parts, ignore_index=True)
