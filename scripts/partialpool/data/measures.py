"""Effect sizes of two-arm studies, by the defaults of `escalc` in the R package metafor.

Arrays hold the treated arm in row 0 and the control arm in row 1, with a column per study.
"""

import math

import numpy as np

from partialpool.arrays import Bools, Floats
from partialpool.model.arms import Arms


def has_zero_cell(events: Floats, trials: Floats) -> Bools:
    return np.asarray(((events == 0) | (events == trials)).any(axis=0))


def from_counts(measure: str, events: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Effects and their variances. A study with a zero cell gets 1/2 added to all four."""
    zero = has_zero_cell(events, trials)
    return _wald(measure, events + zero / 2, trials + zero)


def estimates_to_show(measure: str, arms: Arms) -> tuple[Floats, Floats]:
    """Effects and standard errors for figures and checks, beside an exact likelihood.

    With a zero cell, each arm's two cells get the arm's share of the subjects. Unlike 1/2, that
    leaves equal risks equal when the arms' sizes differ. A risk difference needs it only for its
    standard error.
    """
    added = has_zero_cell(arms.events, arms.trials) * arms.shares
    effect, variance = _wald(measure, arms.events + added, arms.trials + 2 * added)
    if measure == "risk_difference":
        effect = np.subtract(*(arms.events / arms.trials))
    return effect, np.sqrt(variance)


def _wald(measure: str, events: Floats, trials: Floats) -> tuple[Floats, Floats]:
    risk = events / trials
    if measure == "log_odds_ratio":
        value, variance = np.log(events / (trials - events)), 1 / events + 1 / (trials - events)
    elif measure == "log_risk_ratio":
        value, variance = np.log(risk), 1 / events - 1 / trials
    else:
        value, variance = risk, risk * (1 - risk) / trials
    return value[0] - value[1], variance.sum(axis=0)


def from_means(measure: str, mean: Floats, sd: Floats, n: Floats) -> tuple[Floats, Floats]:
    """Effects and their variances. The standardized difference is Hedges' g."""
    difference = mean[0] - mean[1]
    if measure == "mean_difference":
        return difference, (sd**2 / n).sum(axis=0)
    freedom = n.sum(axis=0) - 2
    pooled_sd = np.sqrt(((n - 1) * sd**2).sum(axis=0) / freedom)
    log_ratio = [math.lgamma(df / 2) - math.lgamma((df - 1) / 2) for df in freedom]
    effect = np.exp(log_ratio) / np.sqrt(freedom / 2) * difference / pooled_sd
    return effect, (1 / n).sum(axis=0) + effect**2 / (2 * n.sum(axis=0))
