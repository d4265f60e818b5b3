"""What the rest of the program may ask of a likelihood."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.priors.grammar import Prior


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

    @property
    def parameters(self) -> dict[str, str]:
        """Its own, beside the mean, each with the kind of prior that it takes."""

    def given(self, state: Mapping[str, Floats], categories: Sequence[str]) -> Likelihood:
        """With those set for each draw. Its arrays then have the shape (draws, rows)."""

    def expectations(self, linear: Floats) -> dict[str, Floats]:
        """What groups.csv averages over the rows, by parameter: `theta`, the mean outcome, last."""

    def describe(self, outcome: str, size: str | None) -> str:
        """A sentence for a methods paragraph, from words for the outcome and the size."""

    def link(self, mean: Floats) -> Floats: ...

    def mean(self, linear: Floats) -> Floats:
        """The inverse of the link."""

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        """By SciPy. The audit holds the engines to this, so no engine may call it."""

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats: ...


class LatentLikelihood(Likelihood, Protocol):
    """One that the latent engine of formulas can fit."""

    stan_code: int  # in stan/functions/likelihoods.stanfunctions
    is_additive: bool  # whether rows with equal predictors can be summed
    latent_variance: float | None  # of a row on the link scale, where there is such a thing

    def rough_level(self, outcome: Floats, size: Floats) -> float:
        """The linear predictor of all rows together."""

    def default_priors(self, outcome: Floats, size: Floats) -> dict[str, Prior]:
        """Of its positive parameters."""

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        """Quickly, and less any term that depends on no parameter."""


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
