"""Measurements: outcome ~ normal(mean, sd)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy.stats import norm

from partialpool.arrays import Floats
from partialpool.model.likelihoods.base import BaseLikelihood


@dataclass(frozen=True)
class Gaussian(BaseLikelihood):
    sigma: Floats | float = 0.0

    parameters: ClassVar[dict[str, str]] = {"sigma": "positive"}
    support = "real"
    is_count = has_trials = False
    size_name, link_name = "standard error", "true values"
    ratio_name: ClassVar[str | None] = None

    def describe(self, outcome: str, size: str | None) -> str:
        sd = size or "one residual sd (sigma)"
        return f"Values of {outcome} were modelled as normal, with {sd}."

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, linear: Floats) -> Floats:
        return linear

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        return np.asarray(norm.logpdf(outcome, mean, size))

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        return mean + size * rng.standard_normal(mean.shape)


LIKELIHOOD = Gaussian()
