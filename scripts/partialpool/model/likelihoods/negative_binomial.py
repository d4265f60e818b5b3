"""Events whose variance is m + m²/dispersion, where m is the exposure times the mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy.stats import nbinom

from partialpool.arrays import Floats
from partialpool.model.likelihoods.poisson import Poisson
from partialpool.model.priors.grammar import Prior
from partialpool.special import bounded_exp, log_rising_excess


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """`moments` and the log kernel stay the Poisson's, for estimators that reweight the rows."""

    dispersion: Floats | float = np.inf

    parameters: ClassVar[dict[str, str]] = {"dispersion": "positive"}
    stan_code, is_additive = 3, False

    def describe(self, outcome: str, size: str | None) -> str:
        exposure = f", with {size} as exposure" if size else ""
        return (
            f"Counts of {outcome} were modelled as negative binomial{exposure}, to allow for extra "
            "variation between the rows of a group (variance m + m²/dispersion)."
        )

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        share = self.dispersion / (self.dispersion + size * mean)
        return np.asarray(nbinom.logpmf(outcome, self.dispersion, share))

    def default_priors(self, outcome: Floats, size: Floats) -> dict[str, Prior]:
        return {"dispersion": Prior("lognormal", (2, 2.5))}

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        k = np.asarray(self.dispersion)
        growth = np.log1p(size / k * bounded_exp(linear))
        counts, place = np.unique(outcome, return_inverse=True)  # gamma functions are dear
        excess = log_rising_excess(k, counts)[..., place]
        return np.asarray(outcome * linear - (outcome + k) * growth + excess)

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return super().draw(rng.gamma(self.dispersion, mean / self.dispersion), size, rng)


LIKELIHOOD = NegativeBinomial()
