"""The user's columns as the model reads them, coded afresh and without shortcuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from partialpool.arrays import Floats, Ints
from partialpool.model.description import Model
from partialpool.model.design import ParsedTable
from partialpool.verify.audit.studies import study_rows


class MismatchError(Exception):
    """The published tables are not those of these rows. The message says how."""


@dataclass(frozen=True)
class Column:
    source: str  # the user's column
    values: Floats  # less the centre
    is_category: bool


@dataclass(frozen=True)
class PlainRows:
    outcome: Floats
    size: Floats
    se: Floats | None
    offset: Floats
    columns: dict[str, Column]  # by the name in the brackets of their parameters
    group: Ints  # by row: the position of its group among the published units
    parent: Ints | None  # likewise
    counts: Floats | None = None  # of two arms under an exact likelihood: see arms.py


def plain_rows(
    table: ParsedTable, model: Model, units: pd.DataFrame, names: list[str]
) -> PlainRows:
    """`units` are the published labels, and `names` the published parameters."""
    keys, frame = table.keys, pd.DataFrame(table.columns, copy=False)
    if complete := len(pd.DataFrame(table.left_out, copy=False).dropna()):
        raise MismatchError(f"{complete:,} rows were left out though they lack no value")
    factors = [term.factor for term in model.terms]
    se: Floats | None
    counts = None
    if keys.get("arm") or keys.get("treated"):
        frame, outcome, se, counts = study_rows(frame, keys, factors[-1])
    else:
        outcome, se = outcome_and_se(frame, keys)
    size = _column(frame, keys, "trials", "exposure")
    size = np.ones(len(frame)) if size is None else size
    risk = _column(frame, keys, "expected")
    columns: dict[str, Column] = {}
    for name in (*model.slopes, *model.fixed):
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            columns |= _indicators(frame[name], size, names)
        else:
            values = frame[name].to_numpy()
            centre = np.average(values, weights=size) if keys["center"] else 0
            columns[name] = Column(name, values - centre, False)
    return PlainRows(
        outcome,
        size,
        se,
        np.zeros(len(frame)) if risk is None else np.log(risk / (1 - risk)),
        columns,
        _positions(frame, factors, units),
        _positions(frame, factors[:1], units) if len(factors) > 1 else None,
        counts,
    )


def _column(frame: pd.DataFrame, keys: dict[str, Any], *roles: str) -> Floats | None:
    """The column that has one of these roles. With two arms, the roles are used up."""
    name = next((keys[role] for role in roles if keys.get(role) in frame), None)
    return None if name is None else frame[name].to_numpy(np.float64)


def outcome_and_se(frame: pd.DataFrame, keys: dict[str, Any]) -> tuple[Floats, Floats | None]:
    outcome = _column(frame, keys, "outcome", "successes", "events")
    assert outcome is not None
    if not keys.get("outcome"):
        outcome = outcome.round()
    measure = keys.get("measure") or ""
    linked = (
        np.log
        if measure.startswith("log_")
        else np.arctanh
        if measure == "correlation"
        else np.asarray
    )
    if keys.get("ci_lower"):
        width = linked(frame[keys["ci_upper"]].to_numpy()) - linked(
            frame[keys["ci_lower"]].to_numpy()
        )
        return linked(outcome), width / np.ptp(norm.interval(keys["ci_level"]))
    if measure == "correlation":
        return linked(outcome), (frame[keys["n"]].to_numpy() - 3) ** -0.5
    variance = _column(frame, keys, "variance")
    return outcome, _column(frame, keys, "se") if variance is None else np.sqrt(variance)


def _indicators(cells: pd.Series[Any], size: Floats, names: list[str]) -> dict[str, Column]:
    """One for each category that has a coefficient, which must be all but one."""
    present = list(cells[size > 0].unique())
    coded = [level for level in present if f"coef[{cells.name}={level}]" in names]
    if len(coded) != len(present) - 1:
        raise MismatchError(
            f"{len(coded)} coefficients cannot code the {len(present)} categories of {cells.name!r}"
        )
    return {
        f"{cells.name}={level}": Column(str(cells.name), (cells == level).to_numpy(float), True)
        for level in coded
    }


def _positions(frame: pd.DataFrame, factors: list[str], units: pd.DataFrame) -> Ints:
    """Each row's unit among those published at this depth, found by its labels."""
    published = np.flatnonzero(units.get("level", np.ones(len(units))) == len(factors))
    labels = units.iloc[published][["parent", "group"][-len(factors) :]]
    of_rows, of_units = np.zeros(len(frame), np.int64), np.zeros(len(labels), np.int64)
    for factor, column in zip(factors, labels, strict=True):
        cells = frame[factor].cat
        of_rows = of_rows * len(cells.categories) + cells.codes.to_numpy()
        codes = cells.categories.get_indexer(pd.Index(labels[column]))
        of_units = of_units * len(cells.categories) + codes.astype(np.int64)
    found = pd.Index(of_units)
    if not found.is_unique or (places := found.get_indexer(pd.Index(of_rows))).min() < 0:
        raise MismatchError(f"the labels are not those of the column {factors[-1]!r}")
    return np.asarray(published[places], dtype=np.int64)
