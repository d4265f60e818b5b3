"""A formula's rows of predictions.csv: new levels, expected outcomes and observations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from partialpool.arrays import Bools, Floats, Ints, blocks
from partialpool.checks.results import EXPECTED, OBSERVATION
from partialpool.draws import cheap_passes, draw_count, thinned
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.estimands import Levels
from partialpool.engines.protocol import AnyEngine
from partialpool.model.design import Cases
from partialpool.model.draws import LATENT, Effects, State
from partialpool.model.formula.terms import parse_formula
from partialpool.model.likelihoods.ordinal import scores
from partialpool.predict import moments
from partialpool.predict.cases import conditions
from partialpool.predict.formula_cases import Batch, given_cases, known_levels, new_levels
from partialpool.results import SUMMARY_COLUMNS, Tables
from partialpool.tabulation import summarise_draws

Key = tuple[int | None, str]  # the factor whose new level it describes, if any, and its parameter


def affordable_for_rows(engine: AnyEngine, state: State) -> State:
    """With a formula, a level's mean outcome takes a pass over the rows for each draw."""
    return thinned(state, 1 + engine.data.row_count // 10) if engine.model.formula else state


def draw_levels(
    engine: Multilevel, state: State, batch: Batch, raw: Floats, factor: int
) -> Effects:
    """What groups.csv has of each case's level of this factor, given the cases' `raw` effects."""
    publisher, count = engine.standard.publishers[factor], batch.cases.rows.row_count
    widths = [len(term.columns) for term in engine.model.terms]
    by_factor = np.split(raw.reshape(len(raw), -1, count), np.cumsum(widths)[:-1], axis=1)
    effects = {at: by_factor[at] for at in publisher.mix.holders}
    found = publisher.publish(state, Levels(count, batch.traits[factor], effects))
    return {estimand.name: found[estimand.name] for estimand in publisher.estimands}


def _draws(
    engine: Multilevel, state: State, batch: Batch, rng: np.random.Generator
) -> Iterator[tuple[Key, Floats]]:
    rows, model = batch.cases.rows, engine.model
    effects = engine.draw_cases(state, batch.cases, rng)
    for factor in sorted(batch.traits, key=lambda at: at != model.lead):
        if (batch.cases.known[factor] < 0).any():
            found = draw_levels(engine, state, batch, effects[LATENT], factor)
            yield from (((factor, name), draws) for name, draws in found.items())
    # Beside standard errors, sigma is no noise of a measurement, and has no part in its mean.
    likelihood = model.likelihood_at(state if rows.se is None else {})
    expected = likelihood.expectations(engine.standard.linear(state, effects[LATENT], rows))
    for name in model.categories:
        yield (None, f"probability[{name}]"), expected[f"p[{name}]"]
    yield (None, EXPECTED), expected["theta"] * rows.size
    outcomes = engine.draw_outcomes(state, effects, rows, rng)
    yield (
        (None, OBSERVATION),
        scores(model.categories)[outcomes.astype(np.int64)] if model.categories else outcomes,
    )


def _summaries(
    engine: Multilevel, state: State, batch: Batch, rng: np.random.Generator
) -> dict[Key, Floats]:
    model, count = engine.model, batch.cases.rows.row_count
    width = sum(len(term.columns) for term in model.terms) + len(model.categories)
    state = thinned(state, count)
    passes, found = cheap_passes(state, count * width), {}
    for block in blocks(count, draw_count(state) * passes * width, engine.draw_block):
        rows = np.arange(block.start, block.stop)
        for key, draws in _draws(engine, state, batch.take(np.tile(rows, passes)), rng):
            if key not in found:
                found[key] = np.full((count, len(SUMMARY_COLUMNS)), np.nan)
            found[key][rows] = summarise_draws(draws.reshape(-1, len(rows)))
    observed = found[None, OBSERVATION]
    if model.likelihood.is_count:
        observed[:, 2:] = observed[:, 2:].round()
    elif model.categories:
        values = scores(model.categories)
        observed[:, 2:] = values[np.abs(observed[:, 2:, None] - values).argmin(axis=2)]
    if batch.cases.rows.se is None or model.likelihood.support == "real":
        observed[:, 0] = found[None, EXPECTED][:, 0]  # the same number, with less noise
    return found


def _blank_missing_moments(
    engine: Multilevel, tables: Tables, batch: Batch, found: dict[Key, Floats]
) -> None:
    model, population, cases = engine.model, tables.population, batch.cases
    is_bounded = model.likelihood.has_trials or bool(model.categories)
    is_exponential = model.likelihood.support == "positive"
    theta = tables.groups[tables.groups["parameter"] == "theta"][["mean", "sd"]].to_numpy()
    starts = np.cumsum([0, *(len(factor.labels) for factor in engine.data.factors)])

    def of_factor(at: int, on_outcome_scale: bool) -> Floats:
        """By case. A seen level has the moments that groups.csv gives it."""
        known, columns = cases.known[at], None
        if on_outcome_scale and is_exponential:
            columns = np.vstack([rows.varying_matrix(at) for rows in (engine.data, cases.rows)])
        seen = 1 + 0 * theta[starts[at] + known] if on_outcome_scale and len(theta) else 1
        return np.where(
            known[:, None] < 0, moments.of_new_level(engine, population, at, columns), seen
        )

    for (factor, name), summaries in found.items():
        on_outcome_scale = factor is None or name == "theta" or name.startswith("p[")
        if on_outcome_scale and is_bounded:
            continue
        if factor is not None and name in engine.standard.publishers[factor].raw_names:
            summaries[:, :2] *= of_factor(factor, False)
            continue
        summaries[:, :2] *= moments.of_shared(engine, population, name == OBSERVATION)
        for at in (
            range(len(model.terms))
            if factor is None
            else engine.standard.publishers[factor].mix.holders
        ):
            summaries[:, :2] *= of_factor(at, on_outcome_scale)


def _labels(engine: Multilevel, cases: Cases, factor: int) -> dict[str, object]:
    """The columns that name each case's level of this factor, and then its levels of all."""
    terms, mixes = engine.model.terms, [own.mix for own in engine.standard.publishers]
    is_new: list[Bools] = [known < 0 for known in cases.known]
    is_alone = engine.model.from_keys and len(terms) == 1
    found: dict[str, object] = {} if is_alone else {"factor": terms[factor].factor}
    found |= {"group": cases.rows.factors[factor].labels, "new_group": is_new[factor]}
    if any(len(mix.holders) > 1 for mix in mixes):
        found["new_parent"] = np.all(
            [is_new[at] | (at == factor) for at in mixes[factor].holders], axis=0
        )
    for term, own, new in zip(terms, cases.rows.factors, is_new, strict=True) if terms[1:] else ():
        found |= {f"level[{term.factor}]": own.labels, f"new[{term.factor}]": new}
    return found


def _table(
    engine: Multilevel,
    state: State,
    tables: Tables,
    batch: Batch,
    numbers: Ints | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """For each case in turn: its new levels, its expected outcome and its observation."""
    first, kind = batch.distinct()
    distinct = batch.take(first)
    found = _summaries(engine, state, distinct, rng)
    _blank_missing_moments(engine, tables, distinct, found)
    rows = batch.cases.rows
    if parse_formula(str(engine.model.formula)).offsets:  # which are no outside model's risks
        rows = replace(rows, offset=None)
    given = conditions(rows, not engine.model.likelihood.is_count) | batch.predictors
    case = pd.array([None] * len(kind) if numbers is None else numbers, dtype="Int64")
    parts = []
    for (factor, name), summaries in found.items():
        labels = _labels(engine, batch.cases, batch.subject if factor is None else factor)
        values = dict(zip(SUMMARY_COLUMNS, summaries[kind].T, strict=True))
        part = pd.DataFrame({"case": case, **labels, "parameter": name, **given, **values})
        if factor is not None:
            part = part.assign(**{own: np.nan for own in ("size", "se") if own in part})[
                part["new_group"]
            ]
        parts.append(part)
    return pd.concat(parts).sort_index(kind="stable")


def formula_tables(
    engine: Multilevel, state: State, tables: Tables, cases: Cases | None, rng: np.random.Generator
) -> list[pd.DataFrame]:
    """A case in new levels, and then `cases` or, without them, one in each level of each factor."""
    state = affordable_for_rows(engine, state)
    batches: list[tuple[Batch, Ints | None]] = [(new_levels(engine), None)]
    if cases is None:
        batches += [(known_levels(engine, at), None) for at in range(len(engine.model.terms))]
    elif count := cases.rows.row_count:
        batches.append((given_cases(engine, cases), np.arange(count) + 1))
    return [_table(engine, state, tables, batch, numbers, rng) for batch, numbers in batches]
