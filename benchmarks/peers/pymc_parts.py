"""What the PyMC models share."""

from typing import Any

import pymc as pm


def bare(name: str) -> str:
    return name.partition("[")[0]


def normal_effects(name: str, mean: Any, sd: Any, count: int, centred: bool) -> Any:
    if centred:
        return pm.Normal(name, mean, sd, shape=count)
    return mean + sd * pm.Normal(name, shape=count)


def observe_successes(case: Any, logit: Any, dispersion: Any = None) -> None:
    if dispersion is not None:
        alpha, beta = (dispersion * pm.math.sigmoid(sign * logit) for sign in (1, -1))
        pm.BetaBinomial("y", n=case.size.astype(int), alpha=alpha, beta=beta, observed=case.outcome)
    elif (case.size == 1).all():
        pm.Bernoulli("y", logit_p=logit, observed=case.outcome)
    else:
        pm.Binomial("y", case.size.astype(int), logit_p=logit, observed=case.outcome)
