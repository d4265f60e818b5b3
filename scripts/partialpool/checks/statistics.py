"""The test statistics of the predictive checks, each with a value per data set."""

from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats
from partialpool.checks.residuals import Residuals, Split, ratio
from partialpool.checks.scopes import GROUPS, WITHIN, Scope

Statistics = dict[tuple[Scope, str], Floats]  # by scope and name

FEWEST_FOR_SHAPE = 5  # groups; with fewer, extremes and tails are fixed by the spread


def _shape(values: Floats) -> dict[str, Floats]:
    """Of values around 0: their spread, and then measures that do not depend on it."""
    spread = np.sqrt(np.mean(values * values, axis=1))
    standard = ratio(values, spread[:, None])
    squares = standard * standard
    return {
        "spread": spread,
        "highest": standard.max(axis=1),
        "lowest": -standard.min(axis=1),
        "skewness": np.mean(squares * standard, axis=1),
        "tails": np.mean(squares * squares, axis=1),
    }


def _likeness(values: Floats, is_pair: Floats | float = 1.0) -> Floats:
    """The correlation of each value with the next."""
    return ratio(
        (values[:, 1:] * values[:, :-1] * is_pair).sum(axis=1), (values * values).sum(axis=1)
    )


def between(residuals: Residuals, split: Split) -> Statistics:
    found: Statistics = {}
    for scope, values in split.between.items():
        values = values[:, residuals.informative(scope)]
        if values.shape[1] < 2:
            continue
        values = values - values.mean(axis=1, keepdims=True)
        shape = _shape(values)
        if scope.kind == GROUPS and residuals.rows.coding:
            shape["neighbours"] = _likeness(values)
        names = list(shape) if values.shape[1] >= FEWEST_FOR_SHAPE else ["spread"]
        found |= {(scope, name): shape[name] for name in names}
    for scope in split.between:
        if scope.kind == GROUPS and not residuals.measured:
            found[scope, "zeros"] = (
                np.sum(residuals.totals(scope, split.outcomes) == 0, axis=1) * 1.0
            )
    return found


def within(residuals: Residuals, split: Split) -> Statistics:
    rows, free, left, own = residuals.rows, residuals.free, split.within, residuals.within_scope
    if free.sum() < FEWEST_FOR_SHAPE:
        return {}
    found: Statistics = {}
    if rows.coding:
        found[own, "neighbours"] = _likeness(left, (np.diff(rows.group) == 0) * 1.0)
    # A yes or a no has no spread or shape apart from its mean.
    if (residuals.bounded and rows.size.max() == 1) or len(rows.categories) == 2:
        return found
    if not rows.categories:  # whose cut points fit any shape
        shape = _shape(left[:, free])
        del shape["tails"]  # the extremes and the unequal spreads say the same, more plainly
        found = {(own, name): values for name, values in shape.items()} | found
    for scope in (scope for scope in split.between if scope.kind == GROUPS):
        counts = residuals.totals(scope, free[None].astype(np.float64))[0]
        if np.count_nonzero(counts) > 1:
            spreads = np.sqrt(
                residuals.totals(scope, left * left)[:, counts > 0] / counts[counts > 0]
            )
            found[replace(scope, kind=WITHIN), "unequal_spread"] = ratio(
                spreads.std(axis=1), spreads.mean(axis=1)
            )
    if not residuals.measured:
        zeros, expected = np.sum(split.outcomes == 0, axis=1) * 1.0, residuals.expected_zeros(split)
        found |= (
            {(own, "zeros"): zeros}
            if expected is None
            else {(own, "excess_zeros"): zeros - expected}
        )
    return found
