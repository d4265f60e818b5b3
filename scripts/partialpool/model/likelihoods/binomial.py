"""Successes out of trials: outcome ~ binomial(size, mean), with the logit link."""

import numpy as np
from scipy.special import betaincinv, expit, gammaln, logit
lazy from scipy.stats import binom

from partialpool.arrays import Floats
from partialpool.model.likelihoods.base import BaseLikelihood
from partialpool.special import softplus


class Binomial(BaseLikelihood):
    support, largest_mean = "probability", 1.0
    is_count = has_trials = True
    size_name, link_name = "number of trials", "log odds"
    ratio_name: str | None = "odds ratio"
    stan_code, is_additive, latent_variance = 1, True, np.pi**2 / 3

    def describe(self, outcome: str, size: str | None) -> str:
        return f"Counts of {outcome} were modelled as binomial."

    def link(self, mean: Floats) -> Floats:
        return np.asarray(logit(mean))

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(expit(linear))

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(binom.logpmf(outcome, size, mean))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return rng.binomial(size.astype(np.int64), mean).astype(np.float64)

    def rough_level(self, outcome: Floats, size: Floats) -> float:
        return float(logit((outcome.sum() + 0.5) / (size.sum() + 1)))

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        return outcome * linear - size * softplus(linear)

    def moments(self, linear: Floats, size: Floats) -> tuple[Floats, Floats]:
        expected = size * expit(linear)
        return expected, expected * expit(-linear)

    def log_kernel(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        return outcome * linear - size * np.logaddexp(0, linear)

    def log_constant(self, outcome: Floats, size: Floats) -> Floats:
        return np.asarray(gammaln(size + 1) - gammaln(outcome + 1) - gammaln(size - outcome + 1))

    def jeffreys(
        self, outcome: Floats, size: Floats, probabilities: Floats
    ) -> tuple[Floats, Floats]:
        a, b = outcome + 0.5, size - outcome + 0.5
        sd = np.sqrt(a * b / (size + 2)) / (size + 1)
        return sd, betaincinv(a[:, None], b[:, None], probabilities)


LIKELIHOOD = Binomial()
