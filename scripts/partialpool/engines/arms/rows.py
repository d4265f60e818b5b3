"""Tabulated likelihoods as the rows of a generalised linear model, for the rough fits."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.arms.curves import Curves
from partialpool.engines.count_rows import CountRows
from partialpool.model.priors.grammar import Prior


@dataclass(frozen=True)
class CurveRows(CountRows):
    """The rough fits take steps that suit log odds, so here effects are in multiples of `unit`.

    Those fits need only each row's score, outcome − mean, and its information, the variance. So
    the outcome is 0, and `moments` gives the curve's derivatives. `size` is 0 for a row left out.
    """

    curves: Curves
    curve: Ints  # by row
    unit: float

    def log_kernel(self, linear: Floats) -> Floats:
        return self.size * self.curves(linear * self.unit, self.curve)

    def log_constant(self) -> Floats:
        return np.zeros(len(self.size))

    def moments(self, linear: Floats) -> tuple[Floats, Floats]:
        knots = self.curves.knots
        step = 0.01 * np.minimum(knots.scale, knots.bend)[self.curve] / self.unit
        below, at, above = (self.log_kernel(linear + k * step) for k in (-1, 0, 1))
        score, information = (above - below) / (2 * step), (2 * at - above - below) / step**2
        # Where a curve is straight or convex, Newton's step goes about as far as its peak.
        distance = np.hypot(linear * self.unit - knots.centre[self.curve], knots.scale[self.curve])
        return -score, np.maximum(information, np.abs(score) * self.unit / distance)

    def in_units(self, priors: list[Prior], widened: float = 1.0) -> list[Prior]:
        """Normal priors of the fixed effects. Their last argument is the sd."""
        return [
            replace(
                p, arguments=tuple(np.r_[p.arguments[:-1], widened * p.arguments[-1]] / self.unit)
            )
            for p in priors
        ]
