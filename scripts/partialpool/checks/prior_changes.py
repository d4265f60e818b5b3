"""Each prior moved up and down, as weights for the posterior's draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import polygamma

from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine
from partialpool.model.draws import State, stacked
from partialpool.model.priors.density import location_moments, positive_log_density
from partialpool.model.priors.grammar import Prior


@dataclass(frozen=True)
class Change:
    parameter: str
    direction: int  # 1 if the prior moves towards larger values of the parameter, and else −1
    log_weights: Floats
    of: str  # the prior that is moved, which a change and its reverse share


def _stretches(prior: Prior, x: Floats) -> Iterator[tuple[int, Floats]]:
    if prior.name in ("flat", "power", "uniform", "pareto"):
        # Such a prior has no scale to move, or one that would leave some draws impossible.
        yield -1, -0.5 * np.log(x)
        return
    factor = 2.0
    if prior.name == "lognormal":
        factor = math.exp(prior.arguments[1])
    elif prior.name == "gamma":
        factor = min(factor, math.exp(math.sqrt(polygamma(1, prior.arguments[0]))))
    elif prior.name in ("normal", "student_t", "cauchy") and prior.arguments[-2] > 0:
        factor = min(factor, 1 + prior.arguments[-1] / prior.arguments[-2])
    here = positive_log_density(prior, x)
    yield 1, positive_log_density(prior, x / factor) - here
    yield -1, positive_log_density(prior, x * factor) - here


def _shifts_of_odds(a: float, b: float, share: Floats) -> Iterator[tuple[int, Floats]]:
    factor = min(2.0, math.exp(math.sqrt(polygamma(1, a) + polygamma(1, b))))
    for direction in (1, -1):
        yield direction, -(a + b) * np.log1p(share * (factor**-direction - 1))


def as_priors_see(engine: AnyEngine, state: State) -> State:
    """With the sds and correlations that have a centred prior made those of the centred columns."""
    found = dict(state)
    for block in engine.scales.blocks if isinstance(engine, Multilevel) else ():
        if engine.priors[block.sds[0]].centred:
            roots = np.linalg.inv(block.uncentre) @ block.root(state)
            sds = np.linalg.norm(roots, axis=2).clip(1e-300)
            found |= dict(zip(block.sds, sds.T, strict=True))
            for name, (a, b) in zip(
                block.correlations, combinations(range(len(block.sds)), 2), strict=True
            ):
                found[name] = (roots[:, a] * roots[:, b]).sum(axis=1) / sds[:, a] / sds[:, b]
    return found


def _of_normals(engine: AnyEngine, state: State, names: list[str]) -> Iterator[Change]:
    """Moving a normal prior's mean by d multiplies it by exp(d × score)."""
    mean, precision = location_moments([engine.priors[name] for name in names])
    values = stacked({n: np.log(v) if n == "rate" else v for n, v in state.items()}, names)
    for name, scores in zip(names, ((values - mean) @ precision).T, strict=True):
        if (prior := engine.priors[name]).proper:
            yield from (
                Change(name, way, way * prior.arguments[-1] * scores, name) for way in (1, -1)
            )


def _of_centred(engine: Multilevel, state: State) -> Iterator[Change]:
    """Each of these priors is a row a, with a·x − b a standard normal. That is also its score."""
    names, defaults = engine.locations.names, engine.locations.default_priors
    rows, targets = (own[len(names) :] for own in engine.prior_rows)
    centred = [name for name in names if engine.priors[name].centred]
    for name, row, scores in zip(
        centred, rows, (stacked(state, names) @ rows.T - targets).T, strict=True
    ):
        # A category's row mixes its term's coefficients, and is named for the weightiest.
        term = defaults[name].column
        kin = [own == name or (term is not None and defaults[own].column == term) for own in names]
        at = int(np.argmax(np.abs(row) * kin))
        yield from (
            Change(names[at], way, way * np.sign(row[at]) * scores, name) for way in (1, -1)
        )


def _others(engine: AnyEngine, name: str, x: Floats) -> Iterator[tuple[int, Floats]]:
    """The direction of each change, and the log of its density over the prior's."""
    prior, kind = engine.priors[name], engine.model.kind_of(name)
    if kind == "positive":
        yield from _stretches(prior, np.maximum(x, 1e-300))
    elif kind == "probability":
        yield from _shifts_of_odds(prior.arguments[0], prior.arguments[1], x)
    elif kind == "correlation":
        # Under LKJ(η) on q columns, (1 + ρ)/2 is beta with both shapes η − 1 + q/2.
        blocks = engine.scales.blocks if isinstance(engine, Multilevel) else []
        shape = (
            prior.arguments[0]
            - 1
            + next((len(b.sds) for b in blocks if name in b.correlations), 2) / 2
        )
        yield from _shifts_of_odds(shape, shape, (1 + x) / 2)


def changes_of_priors(engine: AnyEngine, state: State) -> Iterator[Change]:
    """`state` is that of `as_priors_see`."""
    priors = engine.priors
    normal = [
        n for n in priors if engine.model.kind_of(n) == "location" or priors[n].name == "averaged"
    ]
    if plain := [name for name in normal if not priors[name].centred]:
        yield from _of_normals(engine, state, plain)
    if isinstance(engine, Multilevel):
        yield from _of_centred(engine, state)
    for name in (name for name in priors if name not in normal):
        yield from (Change(name, *each, name) for each in _others(engine, name, state[name]))
