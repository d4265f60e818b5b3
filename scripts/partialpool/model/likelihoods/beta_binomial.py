"""Successes whose variance is the binomial's times 1 + (trials − 1)/(dispersion + 1)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy.stats import betabinom

from partialpool.arrays import Floats
from partialpool.model.likelihoods.binomial import Binomial
from partialpool.model.priors.grammar import Prior
from partialpool.special import log_rising_excess, softplus


@dataclass(frozen=True)
class BetaBinomial(Binomial):
    """`moments` and the log kernel stay the binomial's, for estimators that reweight the rows."""

    dispersion: Floats | float = np.inf

    parameters: ClassVar[dict[str, str]] = {"dispersion": "positive"}
    stan_code, is_additive = 4, False

    def describe(self, outcome: str, size: str | None) -> str:
        return (
            f"Counts of {outcome} were modelled as beta-binomial, to allow for extra variation "
            "between the rows of a group (with dispersion as the concentration)."
        )

    def _shapes(self, mean: Floats) -> tuple[Floats, Floats]:
        return (self.dispersion * mean).clip(1e-300), (self.dispersion * (1 - mean)).clip(1e-300)

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(betabinom.logpmf(outcome, size, *self._shapes(mean)))

    def default_priors(self, outcome: Floats, size: Floats) -> dict[str, Prior]:
        level = self.rough_level(outcome, size)
        log_variance = level - 2 * np.logaddexp(0, level)  # of one trial
        return {"dispersion": Prior("lognormal", (float(2 - log_variance), 2.5))}

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        k, log_rest = np.asarray(self.dispersion), -softplus(linear)
        a, b = ((k * np.exp(share)).clip(1e-300) for share in (linear + log_rest, log_rest))
        excess = log_rising_excess(a, outcome) + log_rising_excess(b, size - outcome)
        return outcome * linear + size * log_rest + excess - log_rising_excess(k, size)

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return super().draw(rng.beta(*self._shapes(mean)), size, rng)


LIKELIHOOD = BetaBinomial()
