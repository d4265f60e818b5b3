"""The probability that each group's headline estimand is above the user's threshold."""

from typing import TYPE_CHECKING, cast

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.draws import above, draw_count
from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.draws import State
from partialpool.results import Quadrature, Solution

if TYPE_CHECKING:
    from partialpool.engines.multilevel.gaussian import GaussianFormula

_RANGES = {
    "probability": (0, 1, "a proportion between 0 and 1: write 70% as 0.7"),
    "positive": (0, np.inf, "a rate above 0, in events per unit of exposure"),
    "real": (-np.inf, np.inf, "a finite number"),
}


def require_in_range(threshold: float, model: Model) -> None:
    term = model.estimands[-1]
    lowest, highest, wanted = _RANGES[term.support]
    if term.support == "positive" and not model.likelihood.is_count:
        wanted = "above 0, in the outcome's own units"
    if not lowest < threshold < highest:
        raise UserError(
            f"threshold: {threshold:g} is compared with each group's {term.name}, "
            f"so it must be {wanted}."
        )


def _by_quadrature(engine: Engine, rule: Quadrature, units: Ints, threshold: float) -> Floats:
    found, smoother = np.empty(len(units)), smoother_for(engine, rule)
    for block in blocks(len(units), len(rule.weights) * engine.width):
        columns = np.arange(len(units[block]))
        quantity = smoother.units(engine, rule.nodes, units[block])[engine.model.estimands[-1].name]
        found[block] = 1 - rule.weights @ quantity.cdf(np.full(len(columns), threshold), columns)
    return found


def _of_normals(engine: GaussianFormula, rule: Quadrature, units: Ints, threshold: float) -> Floats:
    from partialpool.engines.multilevel.normal_summaries import given_nodes

    count, below = len(engine.units), np.zeros(len(units))
    for block in blocks(len(rule.weights), count, engine.draw_block):
        quantity = given_nodes(engine, rule.nodes[block], [engine.model.lead], False)
        headline = quantity.mean.shape[1] - count + units  # it comes last
        below += rule.weights[block] @ quantity.cdf(np.full(len(units), threshold), headline)
    return 1 - below


def _by_draws(engine: AnyEngine, state: State, units: Ints, threshold: float) -> Floats:
    found, rng = np.empty(len(units)), np.random.default_rng(0)  # the state leaves nothing to draw
    for block in blocks(
        len(units), draw_count(state) * len(engine.model.estimands), engine.draw_block
    ):
        draws = engine.draw_units(state, units[block], rng)[engine.model.estimands[-1].name]
        found[block] = above(draws - threshold) / len(draws)
    return found


def above_threshold(
    engine: AnyEngine, state: State, solution: Solution, units: Ints, threshold: float
) -> Floats:
    """From the analytic posterior where that has a form, to agree with the quantiles beside it."""
    with np.errstate(all="ignore"):
        if not engine.model.formula:
            found = _by_quadrature(cast("Engine", engine), solution.group_rule, units, threshold)
        elif engine.model.family == "gaussian":
            found = _of_normals(
                cast("GaussianFormula", engine), solution.group_rule, units, threshold
            )
        else:
            found = _by_draws(engine, state, units, threshold)
    return found.clip(0, 1)
