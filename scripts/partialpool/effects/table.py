"""effects.csv: adjusted means, differences, ratios, slopes and joint tests, from joint draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.decisions.ratios import POSITIVE_SHARE, with_natural_columns
from partialpool.draws import above, draw_count, part_of, resized
from partialpool.effects.averaging import Averager
from partialpool.effects.focus import varying_effects
from partialpool.effects.predictors import Input, Setting
from partialpool.effects.results import (
    COLUMNS,
    DIFFERENCE,
    JOINT_TEST,
    LABEL_COLUMNS,
    MEAN,
    RATIO,
    SLOPE,
    PredictorEffects,
)
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import Estimand
from partialpool.model.draws import State, stacked
from partialpool.predict import moments
from partialpool.results import QUANTILE_COLUMNS, SUMMARY_COLUMNS
from partialpool.tabulation import population_draws, summarise_draws

Row = dict[str, Any]
MOST_DRAWS = 10_000
_COMPARED = 8  # draws, which tell whether two quantities are one


def contour_probability(contrasts: Floats) -> tuple[int, float]:
    """The rank of the contrasts, and the share of draws that are further from their mean than 0 is,
    by Mahalanobis distance. A normal posterior gives Wald's test, and a Student one the F test."""
    mean = contrasts.mean(axis=0)
    scores, sizes, axes = np.linalg.svd(contrasts - mean, full_matrices=False)
    kept = sizes > 1e-9 * sizes[0]
    of_zero = ((axes[kept] @ mean / sizes[kept]) ** 2).sum()
    further = ((scores[:, kept] ** 2).sum(axis=1) >= of_zero).sum()
    return int(kept.sum()), (further + 1) / (len(contrasts) + 1)


def _row(parameter: str, outcome: str, draws: Floats, **labels: str) -> Row:
    row: Row = {"parameter": parameter, "category": outcome[2:-1] if outcome != "theta" else ""}
    row["first draws"] = draws[:_COMPARED]
    if parameter != MEAN:
        row["p_increase"] = float(above(draws - (parameter == RATIO))) / len(draws)
    return (
        row | labels | dict(zip(SUMMARY_COLUMNS, summarise_draws(draws[:, None])[0], strict=True))
    )


def _of_levels(averager: Averager, own: Input, held: Setting, has_ratio: bool) -> Iterator[Row]:
    settings = {level: held | setting for level, setting in own.settings.items()}
    means = {k: averager.at(s) for k, s in settings.items() if averager.is_estimable(s)}
    if not means:
        return
    (versus, reference), *others = means.items()
    for outcome in sorted(reference.outcomes, key=lambda name: name != "theta"):
        base = reference.outcomes[outcome]
        for level, mean in means.items():
            yield _row(MEAN, outcome, mean.outcomes[outcome], level=level)
        for level, mean in others:
            yield _row(
                DIFFERENCE, outcome, mean.outcomes[outcome] - base, level=level, versus=versus
            )
        is_score = outcome == "theta" and averager.model.categories  # whose 0 is arbitrary
        if has_ratio and not is_score and np.mean(base > 0) > POSITIVE_SHARE:
            for level, mean in others:
                row = _row(
                    RATIO, outcome, mean.outcomes[outcome] / base, level=level, versus=versus
                )
                # A ratio whose denominator can be 0 has no mean.
                yield row | ({"mean": np.nan, "sd": np.nan} if averager.is_linear else {})
    if len(others) > 1:
        contrasts = np.column_stack([mean.linear - reference.linear for _, mean in others])
        rank, probability = contour_probability(contrasts)
        yield {"parameter": JOINT_TEST, "df": rank, "p_value": probability}


def _of_number(averager: Averager, own: Input, held: Setting) -> Iterator[Row]:
    slopes = averager.slopes(own.name, held)
    for outcome in sorted(slopes, key=lambda name: name != "theta"):
        yield _row(SLOPE, outcome, slopes[outcome])


def _rows(averager: Averager, has_ratio: bool) -> Iterator[Row]:
    for own in averager.predictors:
        held: dict[str, Setting] = {"": {}}
        for partner in (other for other in averager.predictors if other.name in own.partners):
            held |= {f"{partner.name}={level}": s for level, s in partner.settings.items()}
        for within, setting in held.items():
            rows = (
                _of_levels(averager, own, setting, has_ratio)
                if own.is_discrete
                else _of_number(averager, own, setting)
            )
            yield from (row | {"predictor": own.name, "within": within} for row in rows)


def _take_analytic(rows: list[Row], draws: State, population: pd.DataFrame) -> None:
    """An effect that is a row of population.csv, or its exponential, gets that row's summaries,
    so that one quantity has one value wherever it is read."""
    known, summaries = (
        stacked(draws, list(draws)),
        population.set_index("parameter").loc[list(draws)],
    )
    for row in (row for row in rows if "first draws" in row):
        for function, names in ((np.exp, QUANTILE_COLUMNS), (np.positive, SUMMARY_COLUMNS)):
            is_same = np.isclose(function(known), row["first draws"][:, None], 1e-6, 0).all(axis=0)
            if is_same.any():
                found = function(summaries[names].to_numpy()[is_same.argmax()])
                row |= dict(zip(names, found, strict=True))


def predictor_effects(
    engine: AnyEngine,
    state: State,
    population: pd.DataFrame,
    *,
    focus: str | None = None,
    natural_scale: str | None = None,
    seed: int,
) -> PredictorEffects:
    """`population` is the analytic table, which says which moments exist."""
    state, rows = resized(state, min(draw_count(state), MOST_DRAWS)), []
    if engine.data.predictors or engine.data.inputs:
        with np.errstate(all="ignore"):
            rows = list(_rows(Averager(engine, state), natural_scale is None))
            first = population_draws(engine, part_of(state, slice(_COMPARED)))
            _take_analytic(rows, first, population)
    labels = pd.DataFrame(
        [[row.get(name, "") for name in LABEL_COLUMNS] for row in rows],
        columns=LABEL_COLUMNS,
        dtype="str",
    )
    numbers = pd.DataFrame(rows, columns=COLUMNS[len(LABEL_COLUMNS) :], dtype=float)
    table = pd.concat([labels, numbers], axis=1)
    theta = Estimand("theta", engine.model.likelihood.support, "")
    table[["mean", "sd"]] *= moments.of_centre(engine, population, theta)
    if natural_scale:  # a difference of logs is the log of a ratio, but one of z's is no z
        on_scale = (MEAN, DIFFERENCE, SLOPE) if natural_scale == "ratio" else (MEAN,)
        table = with_natural_columns(table, natural_scale, table["parameter"].isin(on_scale))
    if focus is None:
        return PredictorEffects(table)
    rng = np.random.default_rng([seed, *b"effects"])
    varying = varying_effects(engine, state, population, focus, natural_scale, rng)
    is_estimated = varying or (table["predictor"] == focus).any()
    return PredictorEffects(table, focus if is_estimated else None, varying)
