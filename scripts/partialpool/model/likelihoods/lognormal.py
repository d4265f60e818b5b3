"""Positive measurements: log(outcome) ~ normal(log(median), sd)."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import lognorm

from partialpool.arrays import Floats
from partialpool.model.likelihoods.gaussian import Gaussian
from partialpool.special import bounded_exp


@dataclass(frozen=True)
class Lognormal(Gaussian):
    """What the protocol calls a row's mean is its median here. `theta` is a true mean."""

    support = "positive"
    link_name = "log medians"
    ratio_name = "ratio"

    def describe(self, outcome: str, size: str | None) -> str:
        return super().describe(f"the logarithm of {outcome}", size)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, linear: Floats) -> Floats:
        return bounded_exp(linear)

    def expectations(self, linear: Floats) -> dict[str, Floats]:
        return {"theta": bounded_exp(linear + self.sigma**2 / 2)}

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(lognorm.logpdf(outcome, size, scale=mean))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return bounded_exp(super().draw(np.log(mean), size, rng))


LIKELIHOOD = Lognormal()
