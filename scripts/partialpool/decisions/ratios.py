"""Log ratios and Fisher's z on their natural scales. Quantiles carry over exactly; means do not."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.decisions.published import EFFECT, INTERCEPT_EFFECT
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import INTERCEPT, OVERALL, Model
from partialpool.model.priors.centring import constant_columns

REPORTED = ["q2.5", "q50", "q97.5"]
POSITIVE_SHARE = 0.999  # of the baseline's draws, for a ratio to it to mean anything


def natural_columns(table: pd.DataFrame, scale: str) -> dict[str, Floats]:
    """`scale` is "correlation" or a kind of ratio, and names the columns."""
    back = np.tanh if scale == "correlation" else np.exp
    with np.errstate(over="ignore"):
        return {f"{scale}_{name}": back(table[name].to_numpy()) for name in REPORTED}


def with_natural_columns(table: pd.DataFrame, scale: str, rows: pd.Series[bool]) -> pd.DataFrame:
    """Filled in for these rows, if there are any."""
    if not rows.any():
        return table
    return table.assign(**natural_columns(table[REPORTED].where(rows), scale))


def is_on_link_scale(model: Model, estimand: str) -> bool:
    """Whether it is the logarithm of the likelihood's ratio."""
    return bool(model.likelihood.ratio_name) and estimand.startswith((EFFECT, "slope["))


def _is_level(estimand: str) -> bool:
    return estimand in ("theta", INTERCEPT)


def ratios_of_groups(
    model: Model, rows: dict[str, pd.DataFrame], natural_scale: str | None
) -> dict[str, dict[str, Floats]]:
    """By estimand of one factor, the columns that undo its logarithm or its Fisher's z."""
    if natural_scale:  # a difference of logs is the log of a ratio, but one of z's is no z
        return {
            name: natural_columns(own, natural_scale)
            if natural_scale == "ratio" or _is_level(name) or not model.formula
            else {}
            for name, own in rows.items()
        }
    scale = str(model.likelihood.ratio_name).replace(" ", "_")
    found = {
        name: natural_columns(own, scale) if is_on_link_scale(model, name) else {}
        for name, own in rows.items()
    }
    if not model.slopes:  # then one ratio sets a level apart in every case
        found["theta"] = found.get(EFFECT) or found.get(INTERCEPT_EFFECT, {})
    return found


def _levels_and_changes(engine: AnyEngine) -> tuple[list[str], list[str]]:
    """The rows of population.csv that give an outcome's level, and those that give a change."""
    model, coding = engine.model, engine.data.coding
    if not coding:
        return ["mu", OVERALL], [name for name in engine.population if name.startswith("coef[")]
    names = [model.coefficient_name(column.name) for column in coding.fixed]
    levels = [names[at] for at in constant_columns(coding, coding.fixed)]
    changes = [name for name in names if name not in levels]
    for term in (term for panel in engine.panels for term in panel.model.estimands):
        if term.overall and _is_level(term.name):
            levels.append(term.overall)
        elif term.overall and term.name.startswith("slope["):
            changes.append(term.overall)
    return [*levels, OVERALL], changes


def ratios_of_population(
    engine: AnyEngine, table: pd.DataFrame, natural_scale: str | None
) -> pd.DataFrame:
    levels, changes = _levels_and_changes(engine)
    chosen = levels if natural_scale else []
    if natural_scale == "ratio" or engine.model.likelihood.ratio_name:
        chosen += changes
    return with_natural_columns(table, natural_scale or "ratio", table["parameter"].isin(chosen))
