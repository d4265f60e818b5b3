"""Positive amounts, whose sd is their mean over the root of `shape`, with the log link."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy.stats import gamma

from partialpool.arrays import Floats
from partialpool.model.likelihoods.base import BaseLikelihood
from partialpool.model.priors.grammar import Prior
from partialpool.special import bounded_exp, gamma_constant


@dataclass(frozen=True)
class Gamma(BaseLikelihood):
    shape: Floats | float = 1.0

    parameters: ClassVar[dict[str, str]] = {"shape": "positive"}
    support = "positive"
    is_count = has_trials = False
    size_name, link_name = "number of rows", "log means"
    ratio_name = "ratio"
    stan_code = 6

    def describe(self, outcome: str, size: str | None) -> str:
        return f"Values of {outcome} were modelled as gamma, with a log link and one shape."

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, linear: Floats) -> Floats:
        return bounded_exp(linear)

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(gamma.logpdf(outcome, self.shape, scale=mean / self.shape))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return rng.gamma(self.shape, mean / self.shape).clip(1e-300)

    def rough_level(self, outcome: Floats, size: Floats) -> float:
        return float(np.log(outcome.mean()))

    def default_priors(self, outcome: Floats, size: Floats) -> dict[str, Prior]:
        return {"shape": Prior("lognormal", (2, 2.5))}

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        log_ratio, shape = np.log(outcome) - linear, np.asarray(self.shape)
        return np.asarray(gamma_constant(shape) + shape * (1 + log_ratio - bounded_exp(log_ratio)))


LIKELIHOOD = Gamma()
