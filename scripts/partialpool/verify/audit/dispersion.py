"""Refusing a binomial or Poisson fit of rows that plainly vary more than such counts do.

The score statistic of model/overdispersion.py is computed afresh, with an upper bound for its sd.
Three sds are asked for, where no distribution leaves over 10% (Cantelli's inequality), so rows that
are refused here cannot have passed that test.
"""

from typing import Any, cast

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.verify.audit.rows import MismatchError, PlainRows

_SDS, _LEAST_RATIO = 3, 1.1


def _own_fit(
    likelihood: CountLikelihood, rows: PlainRows, weights: Floats, rates: Floats
) -> Floats:
    """The linear predictor with a free level for each group, by Newton's method."""
    group, linear = rows.group, likelihood.link(rates) + rows.offset - rows.offset.mean()
    for _ in range(50):
        mean, variance = likelihood.moments(linear, rows.size)
        scores, variance = weights * (rows.outcome - mean), weights * variance
        totals = np.bincount(group, variance).clip(1e-300)
        step = (np.bincount(group, scores) / totals)[group]
        if rows.columns:
            columns = [column.values / column.values.std() for column in rows.columns.values()]
            within = np.array(
                [x - (np.bincount(group, variance * x) / totals)[group] for x in columns]
            )
            inverse = np.linalg.pinv((within * variance) @ within.T, 1e-12, hermitian=True)
            step += scores @ within.T @ inverse @ within
        linear = linear + step / max(1, np.abs(step).max() / 2)
        if step @ scores < 1e-4:
            break
    return np.asarray(linear)


def require_allowed_for(
    model: Model, keys: dict[str, Any], rows: PlainRows, repeats: Floats
) -> None:
    """Each row stands for `repeats` like it."""
    if model.dispersed or not keys.get("dispersion") or model.family not in ("binomial", "poisson"):
        return
    likelihood, group = cast(CountLikelihood, model.likelihood), rows.group
    outcomes, sizes, lengths = (
        np.bincount(group, repeats * values) for values in (rows.outcome, rows.size, rows.size > 0)
    )
    rates = outcomes / sizes.clip(1e-300)
    informed = ((lengths > 1) & (rates > 0) & (rates < likelihood.largest_mean))[group]
    if not informed.any() or (rows.size if likelihood.has_trials else rows.outcome).max() <= 1:
        return
    weights = repeats * informed
    linear = _own_fit(likelihood, rows, weights, np.where(informed, rates[group], 0.5))
    mean, variance = likelihood.moments(linear, rows.size)
    first, second = (np.bincount(group, weights * variance**power) for power in (1, 2))
    residuals, expected = rows.outcome - mean, first - second / first.clip(1e-300)
    statistic = weights @ residuals**2
    if likelihood.has_trials:
        statistic -= weights @ ((1 - 2 * likelihood.mean(linear)) * residuals)
        expected *= sizes / (sizes - 1).clip(1)
    ratio, excess = statistic / expected.sum(), statistic - expected.sum()
    if ratio > _LEAST_RATIO and excess > _SDS * np.sqrt(2 * second.sum()):
        raise MismatchError(
            f"the rows of a group have {ratio:.3g} times the variance that the model allows them"
        )
