"""An analysis's cross-validated score, in a form that can be set against another analysis's."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.compare.gaps import Score, Split
from partialpool.compare.results import HeldOut
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import COUNT_MEASURES, Model
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.ragged import merge_equal_rows
from partialpool.record import FitRecord

_MOST_FOLDS = 1000  # more groups are summed into this many, which keeps every total exact


@dataclass(frozen=True)
class _Scored:
    """One fit's scores, for one way to leave rows out."""

    group: Ints  # by row
    size: Floats  # by row
    scores: Floats  # by group


def _rows_as_read(engine: AnyEngine) -> tuple[Floats, Floats, Ints]:
    """The outcome, size and group of each row, before any model summed a group's rows."""
    data, table = engine.data, engine.data.table
    if table is None or engine.model.formula or not engine.model.likelihood.is_count:
        return data.outcome, data.size, data.group
    frame, keys = pd.DataFrame(table.columns, copy=False), table.keys
    outcome = frame[keys["successes"] or keys["events"]].to_numpy(np.float64).round()
    column = keys["trials"] or keys["exposure"]
    size = frame[column].to_numpy(np.float64) if column else np.ones(len(frame))
    if len(frame) == data.row_count:
        return outcome, size, data.group
    factors = [term.factor for term in engine.model.terms]
    group = frame.groupby(factors, sort=False, observed=True).ngroup()
    return outcome, size, np.asarray(group, np.int64)


def _log_share(engine: AnyEngine, outcome: Floats, size: Floats, group: Ints) -> Floats | float:
    """By group, log p(rows | their sums), in which no parameter enters.

    Unless they are overdispersed, keys score counts as sums over rows with equal predictors. Models
    with other predictors have other sums, and only the rows themselves are common to all.
    """
    if engine.model.dispersed or engine.model.formula or not engine.model.likelihood.is_count:
        return 0.0
    sums, count = merge_equal_rows(engine.data), engine.data.group_count
    log_constant = cast(CountLikelihood, engine.model.likelihood).log_constant
    of_sums = sum_by(sums.group, log_constant(sums.outcome, sums.size), count)
    return sum_by(group, log_constant(outcome, size), count) - of_sums


def _kind(model: Model) -> str:
    """A probability cannot be set against a density, nor one exact measure against another."""
    if model.family in COUNT_MEASURES or model.categories:
        return model.family
    return "counts" if model.likelihood.is_count else "densities"


def _ways(engine: AnyEngine, held: HeldOut) -> tuple[Floats, dict[str | None, _Scored]]:
    """The outcomes, and the scores by the factor that is left out; None stands for the rows."""
    (outcome, size, group), model = _rows_as_read(engine), engine.model
    scores = held.groups["log_score"].to_numpy() + _log_share(engine, outcome, size, group)
    found: dict[str | None, _Scored] = {model.groups.factor: _Scored(group, size, scores)}
    for at, own in held.by_other_factor:
        found[model.terms[at].factor] = _Scored(engine.data.factors[at].index, size, own)
    if held.by_row is not None:
        found[None] = _Scored(np.arange(len(size)), size, held.by_row)
    return outcome, found


def _in_order(scored: _Scored) -> tuple[bytes, Floats]:
    """A digest of the groups, and the scores of those with data, in order of first appearance."""
    group, order = pd.factorize(scored.group)
    has_data = sum_by(group, scored.size, len(order)) > 0
    digest = hashlib.sha256(group.astype(np.int64).tobytes() + has_data.tobytes())
    return digest.digest(), scored.scores[order[has_data]]


def _split(factor: str | None, parts: list[tuple[bytes, Floats]]) -> Split:
    scores = np.concatenate([own for _, own in parts])
    folds = np.bincount(np.arange(len(scores)) % _MOST_FOLDS, scores)
    return Split(
        factor=factor,
        groups=hashlib.sha256(b"".join(digest for digest, _ in parts)).hexdigest(),
        folds=[float(score) if np.isfinite(score) else None for score in folds],
    )


def model_score(fits: Iterable[FitRecord]) -> Score | None:
    """None unless every fit was cross-validated."""
    rows, count = hashlib.sha256(), 0
    parts: dict[str | None, list[tuple[bytes, Floats]]] = defaultdict(list)
    for fit in fits:
        if fit.engine is None or fit.pooling is None:
            return None
        outcome, ways = _ways(fit.engine, fit.pooling.held_out)
        rows.update(_kind(fit.engine.model).encode() + outcome.astype(np.float64).tobytes())
        for factor, scored in ways.items():
            parts[factor].append(_in_order(scored))
        count += 1
    first, *others = (_split(factor, own) for factor, own in parts.items() if len(own) == count)
    return Score(rows=rows.hexdigest(), **first, others=others)
