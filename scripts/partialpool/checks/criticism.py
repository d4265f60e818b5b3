"""One pass over the real and the replicated data, for the predictive and the trend checks."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.checks import predictive as checks
from partialpool.checks import statistics, trends
from partialpool.checks.replicates import choose_rows, pilot, replicate
from partialpool.checks.residuals import PARENTS, WITHIN, Residuals
from partialpool.checks.results import Finding
from partialpool.engines.protocol import Engine
from partialpool.model.draws import State


@dataclass(frozen=True)
class Criticism:
    checks: pd.DataFrame
    replicated: Floats
    trends: pd.DataFrame
    sentences: tuple[Finding, ...]


def _culprits(residuals: Residuals, bends: dict[str, Floats]) -> dict[str, dict[str, str]]:
    """By scope, what the sentences may have to name."""
    rows = residuals.rows

    def name(scope: str, position: int) -> str:
        if scope == PARENTS:
            return f"“{rows.parent_labels[position]}”"
        group = rows.group[position] if scope == WITHIN else position
        where = "" if rows.parent is None else f" in “{rows.parent_labels[rows.parent[group]]}”"
        return f"“{rows.labels[group]}”{where}"

    by_scope = residuals.between(rows.outcome[None])
    by_scope[WITHIN] = residuals.within(rows.outcome[None])
    found = {
        scope: {
            "highest": name(scope, int(values.argmax())),
            "lowest": name(scope, int(values.argmin())),
        }
        for scope, values in by_scope.items()
    }
    if bends:
        found[WITHIN]["bent"] = list(bends)[statistics.curvatures(by_scope[WITHIN], bends).argmax()]
    return found


def criticise(engine: Engine, state: State, seed: int) -> Criticism:
    rng = np.random.default_rng([seed, *b"checks"])
    design = choose_rows(engine, rng)
    rows = design.rows
    residuals = Residuals(engine, rows, pilot(engine, state, rows, rng))
    bends = statistics.bends(residuals)
    suspects = trends.candidates(engine.data, design.groups, residuals)
    parts, correlations = [], []
    for outcomes in chain([rows.outcome[None]], replicate(engine, state, rows, rng)):
        by_scope = residuals.between(outcomes)
        parts.append(
            statistics.between(residuals, outcomes, by_scope)
            | statistics.within(residuals, outcomes, bends)
        )
        correlations.append([trend.correlations(by_scope) for trend in suspects])
    values = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    table, replicated, of_fit = checks.judge(values, _culprits(residuals, bends), design.share)
    trend_table, of_trends = trends.judge(engine, suspects, np.hstack(correlations))
    return Criticism(table, replicated, trend_table, (*of_fit, *of_trends))
