"""Each group's own estimate against its precision, and the limits that chance alone allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaincc, ndtri

from partialpool.arrays import Floats


@dataclass(frozen=True)
class Funnel:
    """For measurements. Arrays run over the (inner) groups, with NaN for one with no estimate."""

    parameter: str
    estimate: Floats
    precision: Floats
    precision_label: str
    centre: float  # the value that all groups would share
    adjusted: bool  # whether the estimates allow for covariates or outside risks

    def limits(self, precision: Floats, coverage: float) -> tuple[Floats, Floats]:
        """Between these, a group of this precision falls with probability `coverage`."""
        half = ndtri((1 + coverage) / 2) / precision
        return self.centre - half, self.centre + half


class LogFunnel(Funnel):
    """For positive measurements. Precision is that of the estimate's logarithm."""

    def limits(self, precision: Floats, coverage: float) -> tuple[Floats, Floats]:
        ratio = np.exp(ndtri((1 + coverage) / 2) / precision)
        return self.centre / ratio, self.centre * ratio


def binomial_cdf(count: Floats, trials: Floats, risk: Floats | float) -> Floats:
    """P(successes ≤ count). The trials need not be a whole number."""
    inside = betainc(np.maximum(trials - count, 1e-300), np.maximum(count + 1, 1e-300), 1 - risk)
    return np.asarray(np.where(count < 0, 0, np.where(count >= trials, 1, inside)))


class _CountFunnel(Funnel):
    """Exact quantiles, interpolated between whole counts so that the limits are smooth."""

    def _size(self, precision: Floats) -> Floats:
        """What a count is divided by to give the estimate."""
        return precision

    def _cdf(self, count: Floats, precision: Floats) -> Floats:
        raise NotImplementedError

    def _quantile(self, precision: Floats, probability: float) -> Floats:
        mean = self._size(precision) * self.centre
        low, high = np.full(len(mean), -1.0), np.ceil(mean + 10 * np.sqrt(mean) + 20)
        for _ in range(int(np.log2(np.nanmax(high, initial=1))) + 2):
            middle = np.ceil((low + high) / 2)
            reached = self._cdf(middle, precision) >= probability
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        below, at = self._cdf(high - 1, precision), self._cdf(high, precision)
        # A count lies outside exactly when its mid-p tail area is below the limit's.
        return np.asarray(
            (high - 0.5 + (probability - below) / (at - below)).clip(0) / self._size(precision)
        )

    def limits(self, precision: Floats, coverage: float) -> tuple[Floats, Floats]:
        tail = (1 - coverage) / 2
        return self._quantile(precision, tail), self._quantile(precision, 1 - tail)


class ProportionFunnel(_CountFunnel):
    """Precision is the number of trials."""

    def _cdf(self, count: Floats, precision: Floats) -> Floats:
        return binomial_cdf(count, precision, self.centre)

    def _quantile(self, precision: Floats, probability: float) -> Floats:
        return np.minimum(super()._quantile(precision, probability), 1)


class RateFunnel(_CountFunnel):
    """Precision is the number of events expected at the common rate."""

    def _size(self, precision: Floats) -> Floats:
        return precision / self.centre

    def _cdf(self, count: Floats, precision: Floats) -> Floats:
        return np.asarray(np.where(count < 0, 0, gammaincc(np.maximum(count, 0) + 1, precision)))
