"""Events over exposure: outcome ~ Poisson(size × mean), with the log link."""

import numpy as np
from scipy.special import gammaincinv, gammaln, xlogy
lazy from scipy.stats import poisson

from partialpool.arrays import Floats
from partialpool.model.likelihoods.base import BaseLikelihood
from partialpool.special import bounded_exp

_LARGEST_EXPECTED = 1e18  # NumPy draws no Poisson counts past this


class Poisson(BaseLikelihood):
    support, largest_mean = "positive", np.inf
    is_count, has_trials = True, False
    size_name, link_name = "exposure", "log rates"
    ratio_name: str | None = "rate ratio"
    stan_code, is_additive = 2, True

    def describe(self, outcome: str, size: str | None) -> str:
        exposure = f", with {size} as exposure" if size else ""
        return f"Counts of {outcome} were modelled as Poisson{exposure}."

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, linear: Floats) -> Floats:
        return bounded_exp(linear)

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(poisson.logpmf(outcome, size * mean))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return rng.poisson(np.minimum(mean * size, _LARGEST_EXPECTED)).astype(np.float64)

    def rough_level(self, outcome: Floats, size: Floats) -> float:
        return float(np.log((outcome.sum() + 0.5) / size.sum()))

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        return outcome * linear - size * bounded_exp(linear)

    def moments(self, linear: Floats, size: Floats) -> tuple[Floats, Floats]:
        expected = size * np.exp(linear)
        return expected, expected

    def log_kernel(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        return np.asarray(outcome * linear - size * np.exp(linear))

    def log_constant(self, outcome: Floats, size: Floats) -> Floats:
        return np.asarray(xlogy(outcome, size) - gammaln(outcome + 1))

    def jeffreys(
        self, outcome: Floats, size: Floats, probabilities: Floats
    ) -> tuple[Floats, Floats]:
        quantiles = gammaincinv(outcome[:, None] + 0.5, probabilities) / size[:, None]
        return np.sqrt(outcome + 0.5) / size, quantiles


LIKELIHOOD = Poisson()
