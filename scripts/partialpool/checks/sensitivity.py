"""Prior sensitivity: move each prior up and down, reweight the draws, and watch the answers."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.checks.prior_changes import as_priors_see, changes_of_priors
from partialpool.checks.results import Finding, new_group_row
from partialpool.decisions.ratios import REPORTED
from partialpool.draws import draw_count, resized
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import INTERCEPT, Estimand
from partialpool.model.draws import LATENT, Effects, State
from partialpool.predict.cases import new_groups
from partialpool.predict.formula_cases import new_levels
from partialpool.predict.formulas import draw_levels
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


def _watched(engine: AnyEngine) -> list[Estimand]:
    estimands = engine.model.estimands
    if engine.model.formula:
        return [each for each in estimands if each.overall and not each.name.startswith("p[")]
    return list(estimands if engine.data.varying is not None else estimands[-1:])


def _new_group(engine: AnyEngine, state: State, rng: np.random.Generator) -> Effects:
    if not isinstance(engine, Multilevel):
        return engine.draw_cases(state, new_groups(engine).separate(np.zeros(1, np.int64)), rng)
    batch = new_levels(engine)
    raw = engine.draw_cases(state, batch.cases, rng)[LATENT]
    return draw_levels(engine, state, batch, raw, engine.model.lead)


def _answers(
    engine: AnyEngine, state: State, rng: np.random.Generator
) -> Iterator[tuple[Answer, Floats]]:
    """What a reader takes from the fit, and its draws."""
    units, population = spread_of_units(engine, _WATCHED_GROUPS), population_draws(engine, state)
    own, new = engine.draw_units(state, units, rng), _new_group(engine, state, rng)
    for term in _watched(engine):
        for name in (str(term.overall), term.spread):
            yield (name, POPULATION), population[name]
        yield (term.name, NEW_GROUP), new[term.name][:, -1]
        for unit, draws in zip(units.tolist(), own[term.name].T, strict=True):
            yield (term.name, unit), draws
    names = [f"coef[{covariate.name}]" for covariate in engine.data.covariates]
    if isinstance(engine, Multilevel):  # the overall value stands for the intercept
        intercept = engine.model.coefficient_name(INTERCEPT)
        names = engine.scales.sds + [n for n in engine.locations.coefficients if n != intercept]
    yield from (((name, POPULATION), population[name]) for name in names)


def published_quantiles(engine: AnyEngine, tables: Tables, predictions: pd.DataFrame) -> Published:
    rows, groups = tables.population[REPORTED].to_numpy(), tables.groups
    found: Published = {
        (n, POPULATION): row for n, row in zip(tables.population["parameter"], rows, strict=True)
    }
    if "factor" in groups:
        groups = groups[groups["factor"] == engine.model.groups.factor]
    by_estimand = groups[REPORTED].to_numpy().reshape(-1, len(engine.units), len(REPORTED))
    units = spread_of_units(engine, _WATCHED_GROUPS).tolist()
    for estimand, rows in zip(engine.model.estimands, by_estimand, strict=True):
        found |= {(estimand.name, unit): rows[unit] for unit in units}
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


def _at_bounds(engine: AnyEngine, state: State) -> Iterator[Finding]:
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
    engine: AnyEngine, state: State, seed: int, published: Published | None = None
) -> tuple[pd.DataFrame, list[Finding]]:
    """A row for each answer, with the change of prior that moves it most.

    An answer is a `parameter` `of` the population, of a new group, or of the one `unit` that moves
    most. `changed_` quantiles are under the change, and `opposite_` ones under its reverse. The
    report gives the flagged rows in the reader's units, so the finding here has no numbers.
    """
    rng = np.random.default_rng([seed, *b"sensitivity"])
    if draw_count(state) > _MOST_DRAWS:
        state = resized(state, _MOST_DRAWS)
    under_priors = as_priors_see(engine, state)
    changes = list(changes_of_priors(engine, under_priors))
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
                if other.of == change.of and other is not change
            )
            rows[topic] = [parameter, topic[1], -1 if isinstance(of, str) else of]
            rows[topic] += [change.parameter, change.direction, *found[0], *found[at + 1]]
            rows[topic] += [*next(reverse, [np.nan] * 3), influence[at], influence[at] > 1]
    numbers = [prefix + name for prefix in ("", "changed_", "opposite_") for name in REPORTED]
    columns = ["parameter", "of", "unit", "prior", "direction", *numbers, "influence", "flagged"]
    table = pd.DataFrame(list(rows.values()), columns=columns)
    findings = list(_at_bounds(engine, under_priors))
    if table["flagged"].any():
        findings.append(Finding("prior", True, DRIVEN))
    elif np.count_nonzero(np.bincount(engine.data.group, engine.data.size)) <= 2:
        findings.append(Finding("prior", True, _ONE_DIFFERENCE))
    text = "Moving each prior up or down changes the answers little, next to their uncertainty."
    return table, findings or [Finding("prior", False, text)]
