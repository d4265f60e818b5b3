"""Direct standardisation: the rate that a group would have on everybody's cases.

    rate(u) = Σᵢ wᵢ logistic(xᵢ'β + u), with wᵢ the row's share of all trials.

Summing every row for every group and draw would cost too much. So rows of like risk are put in
bins, and each bin is replaced by two points with the bin's mean and variance of x'β. The logit of
the rate is then a smooth function of u, which is interpolated by Chebyshev polynomials.
"""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import logit

from partialpool.arrays import Floats, blocks, distinct_rows, sum_by

_EXACT_UP_TO = 200  # distinct rows
_RISK_BIN = 0.2  # on the logit scale
_FLAT_PAST = 30.0  # past this effect, the logit of the rate just follows it


class CaseMix:
    def __init__(self, design: Floats, trials: Floats, rough: Floats, covariance: Floats) -> None:
        """`rough` and `covariance` describe the coefficients of the columns of `design`."""
        design, trials = design[trials > 0], trials[trials > 0]
        first, kind = distinct_rows(*design.T)
        self.covariances: Floats | None = None
        if len(first) > _EXACT_UP_TO:
            centred = design - np.average(design, axis=0, weights=trials)
            doubt = np.sqrt(((centred @ covariance) * centred).sum(axis=1).clip(0.01))
            first, kind = distinct_rows((design @ rough) // _RISK_BIN, np.log2(doubt) // 1)
        totals = sum_by(kind, trials, len(first))
        self.means = sum_by(kind, design * trials[:, None], len(first)) / totals[:, None]
        self.weights = totals / totals.sum()
        deviations = (design - self.means[kind]) * np.sqrt(trials / totals[kind])[:, None]
        if np.abs(deviations).max() > 1e-9:
            self.covariances = np.stack(
                [sum_by(kind, deviations * d[:, None], len(first)) for d in deviations.T], axis=1
            )
            self.weights = np.tile(self.weights / 2, 2)

    def _exactly(self, coefficients: Floats, effects: Floats) -> Floats:
        risks = coefficients @ self.means.T
        if self.covariances is not None:
            variances = ((coefficients @ self.covariances) * coefficients).sum(axis=2).T
            sd = np.sqrt(variances.clip(0))
            risks = np.hstack([risks - sd, risks + sd])
        odds_against = np.exp(-effects)[..., None] * np.exp(-risks.clip(-300, 300))[:, None]
        odds_against += 1
        return np.asarray(
            logit(
                (np.reciprocal(odds_against, out=odds_against) @ self.weights).clip(
                    1e-300, 1 - 1e-16
                )
            )
        )

    def logit_rate(self, coefficients: Floats, effects: Floats) -> Floats:
        """For each row of coefficients, at each of its effects."""
        bounded = effects.clip(-_FLAT_PAST, _FLAT_PAST)
        low, high = bounded.min(axis=1, keepdims=True), bounded.max(axis=1, keepdims=True)
        half = (high - low) / 2 + 1e-9
        found = np.empty_like(effects)
        for k in blocks(len(effects), max(10 * len(self.weights), effects.shape[1])):
            # The curve is analytic within π of the real line, which sets how fast errors fall.
            degree = int(
                min(48, np.ceil(15 / np.arcsinh(np.pi / np.nanmax(half[k], initial=0.01))))
            )
            if effects.shape[1] <= degree or len(self.weights) <= 4:
                found[k] = self._exactly(coefficients[k], bounded[k])
                continue
            points, middle = chebyshev.chebpts1(degree + 1), low[k] + half[k]
            values = self._exactly(coefficients[k], middle + half[k] * points)
            series = np.linalg.inv(chebyshev.chebvander(points, degree)) @ values.T
            found[k] = chebyshev.chebval(
                (bounded[k] - middle) / half[k], series[..., None], tensor=False
            )
        return np.asarray(found + (effects - bounded))
