"""An analysis's cross-validated score, in a form that can be set against another analysis's."""

import hashlib
from collections.abc import Iterable
from typing import cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.compare.gaps import Score
from partialpool.compare.predictive import NO_DATA
from partialpool.engines.protocol import Engine
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.ragged import merge_equal_rows
from partialpool.record import FitRecord

_MOST_FOLDS = 1000  # more groups are summed into this many, which keeps every total exact


def _rows_as_read(engine: Engine) -> tuple[Floats, Floats, Ints]:
    """The outcome, size and group of each row, before any model summed a group's rows."""
    data, table = engine.data, engine.data.table
    if table is None or not engine.model.likelihood.is_count:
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


def _log_share(engine: Engine, outcome: Floats, size: Floats, group: Ints) -> Floats | float:
    """By group, log p(rows | their sums), in which no parameter enters.

    Unless they are overdispersed, counts are scored as sums over rows with equal predictors. Models
    with other predictors have other sums, and only the rows themselves are common to all.
    """
    if engine.model.dispersed or not engine.model.likelihood.is_count:
        return 0.0
    sums, count = merge_equal_rows(engine.data), engine.data.group_count
    log_constant = cast(CountLikelihood, engine.model.likelihood).log_constant
    of_sums = sum_by(sums.group, log_constant(sums.outcome, sums.size), count)
    return sum_by(group, log_constant(outcome, size), count) - of_sums


def model_score(fits: Iterable[FitRecord]) -> Score | None:
    """None unless every fit was cross-validated."""
    rows, groups, parts = hashlib.sha256(), hashlib.sha256(), []
    for fit in fits:
        if fit.engine is None or fit.pooling is None:
            return None
        engine, held = fit.engine, fit.pooling.held_out.groups
        outcome, size, group = _rows_as_read(engine)
        # A probability cannot be set against a density, nor one exact measure against another.
        kind = "counts" if engine.model.likelihood.is_count else engine.model.family
        rows.update(kind.encode() + outcome.astype(np.float64).tobytes())
        groups.update(group.astype(np.int64).tobytes())
        scores = held["log_score"].to_numpy() + _log_share(engine, outcome, size, group)
        parts.append(scores[(held["route"] != NO_DATA).to_numpy()])
        groups.update((held["route"] == NO_DATA).to_numpy().tobytes())
    scores = np.concatenate(parts)
    folds = np.bincount(np.arange(len(scores)) % _MOST_FOLDS, scores)
    return Score(
        rows=rows.hexdigest(),
        groups=groups.hexdigest(),
        folds=[float(score) if np.isfinite(score) else None for score in folds],
    )
