"""Two binomial arms, whose effect is p₁ − p₀."""

import numpy as np
from scipy.special import expit

from partialpool.arrays import Bools, Floats
from partialpool.model.arms import Arms
from partialpool.model.likelihoods.two_arms import Risks, TwoBinomials

# A normal population reaches past ±1, and a difference of risks cannot. So within this margin of
# ±1 and beyond it, an effect is bent by a tanh to a difference that stays inside.
_MARGIN = 0.1


class RiskDifference(TwoBinomials):
    measure, reach = "risk_difference", 2.0
    is_ratio = False

    def informative(self, arms: Arms) -> Bools:
        """Even no events at all show that the difference is small."""
        return np.ones(arms.events.shape[1], dtype=bool)

    def unit(self, variance: float) -> float:
        """For rare events, no difference can exceed twice the arms' mean risk."""
        return 2 * variance

    def risks(self, effect: Floats, position: Floats) -> Risks:
        """`position` is the logit of the lower risk's share of the room that the gap leaves."""
        size = np.minimum(np.abs(effect), 2 * self.reach)
        past = (size - 1 + _MARGIN) / _MARGIN
        room = np.where(past > 0, 2 * _MARGIN * expit(-2 * past), 1 - size)
        gap = np.where(past > 0, 1 - room, size)
        below, above = room * expit(position), room * expit(-position)
        return Risks.ordered(effect, (below + gap, above), (below, above + gap))

    def baseline(self, risks: Risks, shares: Floats) -> tuple[Floats, Floats]:
        """w₁ logit p₁ + w₀ logit p₀, where w are the arms' shares."""
        below, above = risks.event.min(axis=0), risks.no_event.min(axis=0)
        slope = (shares / (risks.event * risks.no_event)).sum(axis=0) / (1 / below + 1 / above)
        return (shares * risks.log_odds).sum(axis=0), slope

    def effect(self, risks: Floats) -> Floats:
        return np.asarray(risks[0] - risks[1])

    def bend(self, risk: Floats) -> Floats:
        return risk * (1 - risk)


LIKELIHOOD = RiskDifference()
