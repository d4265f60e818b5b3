"""Summaries of quantities whose posterior is a weighted mixture of conditionals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit, ndtri

from partialpool.arrays import Floats, Ints
from partialpool.engines.protocol import Engine
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.quantiles import invert
from partialpool.model.description import Estimand
from partialpool.results import PROBABILITIES

UNSETTLED_KURTOSIS = 1000


@dataclass(frozen=True)
class Moments:
    mean: Floats
    sd: Floats
    kurtosis: Floats


def moments(weights: Floats, quantity: Conditional) -> Moments:
    with np.errstate(all="ignore"):
        anchor = quantity.mean[weights.argmax()]
        mean = anchor + weights @ (quantity.mean - anchor)
        between, within = (quantity.mean - mean) ** 2, quantity.variance
        variance = weights @ (between + within)
        between, within = between / variance, within / variance
        fourth = weights @ (between * (between + 6 * within) + quantity.kurtosis * within**2)
        return Moments(mean, np.sqrt(variance), fourth)


def has_fragile_moments(engine: Engine, term: Estimand) -> bool:
    """The exponential of an effect whose scale has a heavy tail has, strictly, no moments."""
    return term.support == "positive" and engine.latent_count > 0


def blank_unsettled(rows: Floats) -> None:
    """Set to NaN the means and sds that depend on a few very unlikely nodes.

    Each row holds the summary columns and then the kurtosis. A huge kurtosis shows such nodes.
    They always spoil the sd, and spoil the mean if they move it by a share of the 95% interval.
    """
    with np.errstate(all="ignore"):
        unsettled = ~(rows[:, 7] < UNSETTLED_KURTOSIS)
        pull = rows[:, 1] / np.sqrt(rows[:, 7])  # of those nodes on the mean
        rows[unsettled & ~(pull < 0.002 * (rows[:, 6] - rows[:, 2])), 0] = np.nan
    rows[unsettled, 1] = np.nan


def _on_link_scale(found: Moments, support: str) -> tuple[Floats, Floats]:
    """A rough centre and sd."""
    if support == "real":
        return found.mean, found.sd
    mean = np.clip(found.mean, 1e-300, 1 - 1e-16 if support == "probability" else 1e300)
    room = mean * (1 - mean) if support == "probability" else mean
    variance = np.log1p(np.nan_to_num(found.sd / room, nan=1.0).clip(1e-15, 1e3) ** 2)
    if support == "probability":
        return logit(mean) + variance * (mean - 0.5), np.sqrt(variance)
    return np.log(mean) - variance / 2, np.sqrt(variance)


def quantiles(
    weights: Floats,
    quantity: Conditional,
    found: Moments,
    probabilities: Floats = PROBABILITIES,
    slack: float = 0.0,
) -> Floats:
    """With shape (M, probabilities). Each quantity may have its own row of probabilities."""
    centre, sd = _on_link_scale(found, quantity.support)
    column = np.repeat(np.arange(len(centre)), probabilities.shape[-1])
    wanted = np.broadcast_to(probabilities, (len(centre), probabilities.shape[-1])).ravel()

    def cdf(x: Floats, which: Ints) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(weights @ quantity.cdf(x, column[which]))

    start = centre[column] + sd[column] * ndtri(wanted)
    return invert(cdf, wanted, start, sd[column], quantity.support, slack).reshape(len(centre), -1)


def summarise(weights: Floats, quantity: Conditional) -> Floats:
    """A row of SUMMARY_COLUMNS for each of the M quantities."""
    found = moments(weights, quantity)
    return np.column_stack([found.mean, found.sd, quantiles(weights, quantity, found)])
