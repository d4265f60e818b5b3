"""Events whose variance is m + m²/dispersion, where m is the exposure times the mean."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.likelihoods.poisson import Poisson


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """`moments` and the log kernel stay the Poisson's, for estimators that reweight the rows."""

    dispersion: Floats | float = np.inf

    def describe(self, outcome: str, size: str | None) -> str:
        exposure = f", with {size} as exposure" if size else ""
        return (
            f"Counts of {outcome} were modelled as negative binomial{exposure}, to allow for extra "
            "variation between the rows of a group (variance m + m²/dispersion)."
        )

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        from scipy.stats import nbinom  # slow to import

        share = self.dispersion / (self.dispersion + size * mean)
        return np.asarray(nbinom.logpmf(outcome, self.dispersion, share))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return super().draw(rng.gamma(self.dispersion, mean / self.dispersion), size, rng)


LIKELIHOOD = NegativeBinomial()
