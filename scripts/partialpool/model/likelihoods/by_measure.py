"""The exact likelihood of two arms' counts under each measure."""

from partialpool.model.likelihoods import log_odds_ratio, log_risk_ratio, risk_difference
from partialpool.model.likelihoods.two_arms import TwoArms

EXACT: dict[str, TwoArms] = {
    module.LIKELIHOOD.measure: module.LIKELIHOOD
    for module in (log_odds_ratio, log_risk_ratio, risk_difference)
}
