"""Two binomial arms, whose effect is log(p₁/p₀)."""

import numpy as np
from scipy.special import expit

from partialpool.arrays import Bools, Floats
from partialpool.model.arms import Arms
from partialpool.model.likelihoods.two_arms import Risks, TwoBinomials


class LogRiskRatio(TwoBinomials):
    measure, reach = "log_risk_ratio", 30.0

    def informative(self, arms: Arms) -> Bools:
        return arms.has_events

    def risks(self, effect: Floats, position: Floats) -> Risks:
        """`position` is the log odds of the higher risk."""
        size = np.minimum(np.abs(effect), 2 * self.reach)
        ratio, risk, rest = np.exp(-size), expit(position), expit(-position)
        return Risks.ordered(effect, (risk, rest), (ratio * risk, ratio * rest - np.expm1(-size)))

    def baseline(self, risks: Risks, shares: Floats) -> tuple[Floats, Floats]:
        """logit q, where 1 − q = (1 − p₁)^w₁ (1 − p₀)^w₀ and w are the arms' shares.

        For rare events q is the pooled risk. A comparison with no events has the likelihood
        (1 − q)^n, which says nothing of the ratio.
        """
        odds = risks.event / risks.no_event
        hazard = (shares * np.log1p(odds)).sum(axis=0)
        risk = -np.expm1(-hazard)
        slope = (shares * odds).sum(axis=0) * risks.no_event.min(axis=0) / risk
        return np.log(risk) + hazard, slope

    def effect(self, risks: Floats) -> Floats:
        return np.asarray(np.log(risks[0] / risks[1]))

    def bend(self, risk: Floats) -> Floats:
        return 1 - risk


LIKELIHOOD = LogRiskRatio()
