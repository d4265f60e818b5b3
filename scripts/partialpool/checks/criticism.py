"""One pass over the real and the replicated data, for the predictive and the trend checks."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.checks import predictive as checks
from partialpool.checks import statistics, trends
from partialpool.checks.advice import Advice
from partialpool.checks.formula_residuals import FormulaResiduals
from partialpool.checks.missing_terms import judge_search
from partialpool.checks.predictors import suspects
from partialpool.checks.replicates import choose_rows, pilot, replicate, replicate_count
from partialpool.checks.residuals import OneFactorResiduals, Residuals
from partialpool.checks.results import Finding
from partialpool.checks.searches import Bends, ProportionalOdds, Search, Slopes
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine
from partialpool.model.draws import State


@dataclass(frozen=True)
class Criticism:
    checks: pd.DataFrame
    replicated: Floats
    trends: pd.DataFrame
    sentences: tuple[Finding, ...]


def _searches(residuals: Residuals) -> list[Search]:
    predictors = suspects(residuals.rows)
    found: list[Search] = [Bends(residuals, predictors), Slopes(residuals, predictors)]
    if isinstance(residuals, FormulaResiduals):
        found.append(ProportionalOdds(residuals.refit.working.cuts, predictors))
    return [search for search in found if search.candidates]


def criticise(engine: AnyEngine, state: State, seed: int) -> Criticism:
    rng = np.random.default_rng([seed, *b"checks"])
    design = choose_rows(engine, rng)
    rows, advice = design.rows, Advice(engine)
    first = pilot(engine, state, rows, rng)
    residuals = (
        FormulaResiduals(engine, state, rows, first)
        if isinstance(engine, Multilevel)
        else OneFactorResiduals(engine.model, rows, first)
    )
    searches = _searches(residuals)
    candidates = trends.candidates(engine, design.levels, residuals)
    parts, scores, correlations = [], [], []
    replicates = replicate(engine, state, rows, rng, replicate_count(engine.model))
    for split in map(residuals.split, chain([rows.outcome[None]], replicates)):
        parts.append(statistics.between(residuals, split) | statistics.within(residuals, split))
        scores.append([search.scores(split) for search in searches])
        correlations.append([trend.correlations(split.between) for trend in candidates])
    values = {
        (scope, name): np.concatenate([part[scope, name] for part in parts])
        for scope, name in parts[0]
        if name != "neighbours" or not trends.is_sorted(engine.data, scope)
    }
    real = residuals.split(rows.outcome[None])
    results = [
        checks.judge(*key, own, residuals.extremes(real, key[0]), advice)
        for key, own in values.items()
    ]
    for search, own in zip(searches, zip(*scores, strict=True), strict=True):
        results.append(judge_search(search, np.vstack(own), residuals.within_scope, advice))
    table, replicated, of_fit = checks.gather(results, engine.model, design.share)
    trend_table, of_trends = trends.judge(engine, candidates, np.hstack(correlations), advice)
    return Criticism(table, replicated, trend_table, (*of_fit, *of_trends))
