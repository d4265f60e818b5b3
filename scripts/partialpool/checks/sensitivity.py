"""Prior sensitivity: move each prior up and down, reweight the draws, and watch the answers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import polygamma

from partialpool.arrays import Floats
from partialpool.checks.results import Finding, new_group_row
from partialpool.decisions.ratios import REPORTED
from partialpool.draws import draw_count, resized
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.protocol import Engine
from partialpool.model.draws import State, stacked
from partialpool.model.priors.density import location_moments, positive_log_density
from partialpool.model.priors.grammar import Prior
from partialpool.predict.cases import new_groups
from partialpool.results import Tables
from partialpool.tabulation import population_draws

MOVE_LIMIT = 0.2  # of a median, in widths of the 95% interval
WIDTH_LIMIT = 1.5  # factor by which that width changes
_PROBABILITIES = np.array([0.025, 0.5, 0.975])
_MOST_DRAWS = 10_000
_WATCHED_GROUPS = 12
_NEAR_BOUND = 0.02  # of a prior's range
POPULATION, NEW_GROUP = "population", "new"
DRIVEN = "The prior drives part of the answer"
_ONE_DIFFERENCE = (
    DRIVEN + ": two {groups} give one difference, so the spread between {groups} and the "
    "prediction for a new {group} rest on it."
)


# Quantiles by parameter, and by POPULATION, NEW_GROUP or a unit's number.
Answer = tuple[str, str | int]
Published = dict[Answer, Floats]


@dataclass(frozen=True)
class Change:
    parameter: str
    direction: int  # 1 if the prior moves towards larger values of the parameter, and else −1
    log_weights: Floats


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


def _alternatives(prior: Prior, kind: str, x: Floats) -> Iterator[tuple[int, Floats]]:
    """The direction of each, and the log of its density over the prior's, up to a constant."""
    if kind == "positive":
        yield from _stretches(prior, np.maximum(x, 1e-300))
    elif kind == "probability":
        yield from _shifts_of_odds(prior.arguments[0], prior.arguments[1], x)
    elif kind == "correlation":
        yield from _shifts_of_odds(prior.arguments[0], prior.arguments[0], (1 + x) / 2)


def _changes(engine: Engine, state: State) -> Iterator[Change]:
    kinds = {name: engine.model.kind_of(name) for name in engine.priors}
    normal = [
        n
        for n, prior in engine.priors.items()
        if kinds[n] == "location" or prior.name == "averaged"
    ]
    mean, precision = location_moments([engine.priors[name] for name in normal])
    values = stacked({n: np.log(v) if n == "rate" else v for n, v in state.items()}, normal)
    scores = dict(zip(normal, ((values - mean) @ precision).T, strict=True))
    for name, prior in engine.priors.items():
        if name not in normal:
            yield from (
                Change(name, *each) for each in _alternatives(prior, kinds[name], state[name])
            )
        elif prior.proper:  # moving a normal prior's mean by d multiplies it by exp(d × score)
            sd = prior.arguments[-1]
            yield Change(name, 1, sd * scores[name])
            yield Change(name, -1, -sd * scores[name])


def _answers(
    engine: Engine, state: State, rng: np.random.Generator
) -> Iterator[tuple[Answer, Floats]]:
    """What a reader takes from the fit, and its draws."""
    units, population = spread_of_units(engine, _WATCHED_GROUPS), population_draws(engine, state)
    own = engine.draw_units(state, units, rng)
    new = engine.draw_cases(state, new_groups(engine).separate(np.zeros(1, np.int64)), rng)
    has_slope = engine.data.varying is not None
    for term in engine.model.estimands if has_slope else engine.model.estimands[-1:]:
        for name in (str(term.overall), term.spread):
            yield (name, POPULATION), population[name]
        yield (term.name, NEW_GROUP), new[term.name][:, -1]
        for unit, draws in zip(units.tolist(), own[term.name].T, strict=True):
            yield (term.name, unit), draws
    for name in (f"coef[{covariate.name}]" for covariate in engine.data.covariates):
        yield (name, POPULATION), population[name]


def published_quantiles(engine: Engine, tables: Tables, predictions: pd.DataFrame) -> Published:
    rows = tables.population[REPORTED].to_numpy()
    found: Published = {
        (n, POPULATION): row for n, row in zip(tables.population["parameter"], rows, strict=True)
    }
    by_estimand = tables.groups[REPORTED].to_numpy().reshape(-1, len(engine.units), len(REPORTED))
    for estimand, rows in zip(engine.model.estimands, by_estimand, strict=True):
        found |= {
            (estimand.name, unit): rows[unit]
            for unit in spread_of_units(engine, _WATCHED_GROUPS).tolist()
        }
        found[estimand.name, NEW_GROUP] = np.array(
            new_group_row(predictions, estimand.name)[REPORTED], np.float64
        )
    return found


def _quantiles(draws: Floats, weights: Floats) -> Floats:
    """A row for each row of weights."""
    order = draws.argsort()
    cumulative = weights[:, order].cumsum(axis=1)
    positions = np.array([np.searchsorted(row, _PROBABILITIES * row[-1]) for row in cumulative])
    return np.asarray(draws[order[positions]])


def _influence(found: Floats) -> Floats:
    """Of each change, as a multiple of the limit. The first row has the unchanged quantiles."""
    widths = (found[:, 2] - found[:, 0]).clip(1e-300)
    moves = np.abs(found[:, 1] - found[0, 1]) / widths[0]
    stretches = np.abs(np.log(widths) - np.log(widths[0]))
    return np.asarray(np.maximum(moves / MOVE_LIMIT, stretches / math.log(WIDTH_LIMIT))[1:])


def _at_bounds(engine: Engine, state: State) -> Iterator[Finding]:
    """A bound that the posterior presses against. No reweighting can show what lies past it."""
    for name, prior in engine.priors.items():
        lower, upper = prior.bounds
        near = _NEAR_BOUND * (upper - lower if math.isfinite(upper) else lower)
        for bound in filter(lambda value: 0 < value < math.inf, (lower, upper)):
            # A posterior as flat as the prior would have half this share there.
            if np.mean(np.abs(state[name] - bound) < near) > 2 * _NEAR_BOUND:
                yield Finding(
                    "prior",
                    True,
                    "The prior drives the answer: {name} presses against the limit of {bound:g} "
                    "that {prior} sets. Widen that prior, or remove it to get the default.",
                    {"name": name, "bound": bound, "prior": str(prior)},
                )


def prior_sensitivity(
    engine: Engine, state: State, seed: int, published: Published | None = None
) -> tuple[pd.DataFrame, list[Finding]]:
    """A row for each answer, with the change of prior that moves it most.

    An answer is a `parameter` `of` the population, of a new group, or of the one `unit` that moves
    most. `changed_` quantiles are under the change, and `opposite_` ones under its reverse. The
    report gives the flagged rows in the reader's units, so the finding here has no numbers.
    """
    rng = np.random.default_rng([seed, *b"sensitivity"])
    state = resized(state, min(draw_count(state), _MOST_DRAWS))
    changes = list(_changes(engine, state))
    log_weights = np.array([np.zeros(draw_count(state)), *(c.log_weights for c in changes)])
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    rows: dict[Answer, list[object]] = {}
    largest: dict[Answer, float] = {}
    for (parameter, of), draws in _answers(engine, state, rng):
        exact = (published or {}).get((parameter, of))
        found = _quantiles(draws, weights)
        influence = _influence(found)
        at = int(influence.argmax())
        if exact is not None:  # so that no number appears twice with two values
            moved = found - found[0] + exact
            found = np.where((moved > 0) | (draws.min() <= 0), moved, found)
            found[0] = exact
        topic = (parameter, of) if isinstance(of, str) else ("", "unit")
        if influence[at] > largest.get(topic, -1):
            change, largest[topic] = changes[at], influence[at]
            reverse = (
                quantiles
                for other, quantiles in zip(changes, found[1:], strict=True)
                if other.parameter == change.parameter and other is not change
            )
            rows[topic] = [parameter, topic[1], -1 if isinstance(of, str) else of]
            rows[topic] += [change.parameter, change.direction, *found[0], *found[at + 1]]
            rows[topic] += [*next(reverse, [np.nan] * 3), influence[at], influence[at] > 1]
    numbers = [prefix + name for prefix in ("", "changed_", "opposite_") for name in REPORTED]
    columns = ["parameter", "of", "unit", "prior", "direction", *numbers, "influence", "flagged"]
    table = pd.DataFrame(list(rows.values()), columns=columns)
    findings = list(_at_bounds(engine, state))
    if table["flagged"].any():
        findings.append(Finding("prior", True, DRIVEN))
    elif np.count_nonzero(np.bincount(engine.data.group, engine.data.size)) <= 2:
        findings.append(Finding("prior", True, _ONE_DIFFERENCE))
    text = "Moving each prior up or down changes the answers little, next to their uncertainty."
    return table, findings or [Finding("prior", False, text)]
