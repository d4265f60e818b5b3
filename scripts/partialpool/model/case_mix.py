"""Direct standardisation: the rate that a group would have on everybody's cases.

    rate(u) = Σᵢ wᵢ logistic(μ + xᵢ'β + u), with wᵢ the row's share of all trials.

Summing every row for every group and draw would cost too much. So rows of like risk are put in
bins, and each bin is replaced by two points with the bin's mean and variance of x'β. The logit of
the rate is then a smooth function of u, which is interpolated by Chebyshev polynomials.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit

from partialpool.arrays import Floats, blocks, distinct_rows, sum_by
from partialpool.integrate.interpolating import interpolated
from partialpool.special import bounded_exp

_EXACT_UP_TO = 200  # distinct rows
_RISK_BIN = 0.2  # on the logit scale
_FLAT_PAST = 30.0  # past this effect, the logit of the rate just follows it


@dataclass(frozen=True)
class RoughFit:
    coefficients: Floats
    covariance: Floats


class CaseMix:
    """The distribution of x'β + offset over weighted rows, as a few weighted points."""

    def __init__(
        self, covariates: Floats, offset: Floats | None, weights: Floats, rough: RoughFit | None
    ) -> None:
        design = np.column_stack([covariates, np.zeros(len(weights)) if offset is None else offset])
        design, weights = design[weights > 0], weights[weights > 0]
        if not design.any():
            design, weights = design[:1], weights[:1]
        first, kind = distinct_rows(*design.T)
        self.covariances: Floats | None = None
        if len(first) > _EXACT_UP_TO and rough is not None:
            centred = design[:, :-1] - np.average(design[:, :-1], axis=0, weights=weights)
            doubt = np.sqrt(((centred @ rough.covariance) * centred).sum(axis=1).clip(0.01))
            risk = design @ np.append(rough.coefficients, 1)
            first, kind = distinct_rows(risk // _RISK_BIN, np.log2(doubt) // 1)
        totals = sum_by(kind, weights, len(first))
        self.means = sum_by(kind, design * weights[:, None], len(first)) / totals[:, None]
        self.weights = totals / totals.sum()
        deviations = (design - self.means[kind]) * np.sqrt(weights / totals[kind])[:, None]
        if np.abs(deviations).max() > 1e-9:
            self.covariances = np.stack(
                [sum_by(kind, deviations * d[:, None], len(first)) for d in deviations.T], axis=1
            )
            self.weights = np.tile(self.weights / 2, 2)

    def linear(self, coefficients: Floats) -> Floats:
        """The points, for each row of coefficients."""
        coefficients = np.column_stack([coefficients, np.ones(len(coefficients))])
        points = coefficients @ self.means.T
        if self.covariances is None:
            return np.asarray(points)
        variances = ((coefficients @ self.covariances) * coefficients).sum(axis=2).T
        sd = np.sqrt(variances.clip(0))
        return np.hstack([points - sd, points + sd])

    def log_mean_exp(self, coefficients: Floats) -> Floats:
        found = np.empty(len(coefficients))
        for k in blocks(len(found), self.means.size):
            found[k] = np.log(bounded_exp(self.linear(coefficients[k])) @ self.weights)
        return found

    def _exactly(self, intercept: Floats, coefficients: Floats, effects: Floats) -> Floats:
        risks = intercept[:, None] + self.linear(coefficients)
        odds_against = np.exp(-effects)[..., None] * bounded_exp(-risks)[:, None]
        odds_against += 1
        rates = np.reciprocal(odds_against, out=odds_against) @ self.weights
        return np.asarray(logit(rates.clip(1e-300, 1 - 1e-16)))

    def logit_rate(self, intercept: Floats, coefficients: Floats, effects: Floats) -> Floats:
        """For each row of coefficients, at each of its effects."""
        bounded = effects.clip(-_FLAT_PAST, _FLAT_PAST)
        found = np.empty_like(effects)
        for k in blocks(len(effects), max(10 * len(self.weights), effects.shape[1])):
            curve = partial(self._exactly, intercept[k], coefficients[k])
            found[k] = (
                curve(bounded[k])
                if len(self.weights) <= 4
                else interpolated(curve, bounded[k], 6.5)
            )
        return np.asarray(found + (effects - bounded))
