"""The test statistics of the predictive checks, each with a value per data set."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.checks.residuals import GROUPS, WITHIN, Residuals, ratio

Statistics = dict[tuple[str, str], Floats]  # by scope and name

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


def between(residuals: Residuals, outcomes: Floats, by_scope: dict[str, Floats]) -> Statistics:
    found: Statistics = {}
    for scope, values in by_scope.items():
        values = values[:, residuals.scales[scope][1] > 0]
        if values.shape[1] < 2:
            continue
        shape = _shape(values - values.mean(axis=1, keepdims=True))
        names = list(shape) if values.shape[1] >= FEWEST_FOR_SHAPE else ["spread"]
        found |= {(scope, name): shape[name] for name in names}
    if not residuals.measured:
        found[GROUPS, "zeros"] = np.sum(residuals.sets.total(outcomes) == 0, axis=1) * 1.0
    return found


def bends(residuals: Residuals) -> dict[str, Floats]:
    """For each numeric predictor that varies within groups, the part of its square that no line
    explains, as a unit vector over the rows."""
    rows, sets, found = residuals.rows, residuals.sets, {}
    for predictor in (rows.varying, *rows.covariates):
        if predictor is None or len(np.unique(predictor.values)) < 3:
            continue
        x = predictor.values
        if (x == sets.spread(x[sets.starts])).all():
            continue
        x = (x - x.mean()) / x.std()
        bend = x * x - 1 - x * np.mean(x**3)
        found[predictor.name] = bend / np.linalg.norm(bend)
    return found


def curvatures(left: Floats, directions: dict[str, Floats]) -> Floats:
    """By data set and predictor, roughly the size of a t statistic for a squared term."""
    spread = np.sqrt(np.mean(left * left, axis=1, keepdims=True))
    return ratio(np.abs(left @ np.array(list(directions.values())).T), spread)


def within(residuals: Residuals, outcomes: Floats, directions: dict[str, Floats]) -> Statistics:
    free, sets = residuals.freedom > 0, residuals.sets
    if free.sum() < FEWEST_FOR_SHAPE:
        return {}
    left, found = residuals.within(outcomes), {}
    # A yes or a no has no spread or shape apart from its mean.
    if not (residuals.bounded and residuals.rows.size.max() == 1):
        found = _shape(left[:, free])
        del found["tails"]  # the extremes and the unequal spreads say the same, more plainly
        counts = sets.total(free.astype(np.float64))
        if np.count_nonzero(counts) > 1:
            spreads = np.sqrt(sets.total(left * left)[:, counts > 0] / counts[counts > 0])
            found["unequal_spread"] = ratio(spreads.std(axis=1), spreads.mean(axis=1))
        if not residuals.measured:
            found["zeros"] = np.sum(outcomes == 0, axis=1) * 1.0
    if directions:
        found["curvature"] = curvatures(left, directions).max(axis=1)
    return {(WITHIN, name): values for name, values in found.items()}
