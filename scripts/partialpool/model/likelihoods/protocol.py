"""What the rest of the program may ask of a likelihood."""

from typing import Protocol

import numpy as np

from partialpool.arrays import Floats


class Likelihood(Protocol):
    """`mean` is per unit of size: a risk, a rate of events, or a measurement's expected value.

    `size` is a row's trials or exposure or, for a measurement, its sd.
    """

    support: str  # of the mean: "real", "positive" or "probability"
    is_count: bool
    has_trials: bool  # whether the size is a whole number that bounds the outcome
    size_name: str  # what the size is called, in a sentence
    link_name: str  # what groups' linear predictors are called, in a sentence
    ratio_name: str | None  # what the exponential of a coefficient is, if it means anything

    def describe(self, outcome: str, size: str | None) -> str:
        """A sentence for a methods paragraph, from words for the outcome and the size."""

    def link(self, mean: Floats) -> Floats: ...

    def mean(self, linear: Floats) -> Floats:
        """The inverse of the link."""

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        """By SciPy. The audit holds the engines to this, so no engine may call it."""

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats: ...


class CountLikelihood(Likelihood, Protocol):
    largest_mean: float

    def moments(self, linear: Floats, size: Floats) -> tuple[Floats, Floats]:
        """The outcome's mean and variance."""

    def log_kernel(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        """The part of the log probability that depends on the linear predictor."""

    def log_constant(self, outcome: Floats, size: Floats) -> Floats:
        """The rest of it."""

    def jeffreys(
        self, outcome: Floats, size: Floats, probabilities: Floats
    ) -> tuple[Floats, Floats]:
        """The posterior sd and quantiles of the mean, under Jeffreys' prior."""
