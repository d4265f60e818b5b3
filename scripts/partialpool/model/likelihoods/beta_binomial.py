"""Successes whose variance is the binomial's times 1 + (trials − 1)/(dispersion + 1)."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.likelihoods.binomial import Binomial


@dataclass(frozen=True)
class BetaBinomial(Binomial):
    """`moments` and the log kernel stay the binomial's, for estimators that reweight the rows."""

    dispersion: Floats | float = np.inf

    def describe(self, outcome: str, size: str | None) -> str:
        return (
            f"Counts of {outcome} were modelled as beta-binomial, to allow for extra variation "
            "between the rows of a group (with dispersion as the concentration)."
        )

    def _shapes(self, mean: Floats) -> tuple[Floats, Floats]:
        return (self.dispersion * mean).clip(1e-300), (self.dispersion * (1 - mean)).clip(1e-300)

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        from scipy.stats import betabinom  # slow to import

        return np.asarray(betabinom.logpmf(outcome, size, *self._shapes(mean)))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return super().draw(rng.beta(*self._shapes(mean)), size, rng)


LIKELIHOOD = BetaBinomial()
