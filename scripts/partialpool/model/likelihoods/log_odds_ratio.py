"""The treated arm's events given both arms' total, which depend on the odds ratio alone."""

import numpy as np
from scipy.special import logit

from partialpool.arrays import Bools, Floats
from partialpool.model.arms import Arms
from partialpool.model.likelihoods.two_arms import TwoArms


class LogOddsRatio(TwoArms):
    measure, reach = "log_odds_ratio", 30.0

    def describe(self, outcome: str, size: str | None) -> str:
        return (
            f"The exact conditional likelihood of {outcome} was used: given a comparison's total "
            "of events, those of the treated arm were noncentral hypergeometric. No continuity "
            "correction entered the fit."
        )

    def informative(self, arms: Arms) -> Bools:
        return np.asarray(arms.has_events & (arms.events < arms.trials).any(axis=0))

    def effect(self, risks: Floats) -> Floats:
        return np.asarray(logit(risks[0]) - logit(risks[1]))


LIKELIHOOD = LogOddsRatio()
