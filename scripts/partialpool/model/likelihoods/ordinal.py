"""Ordered categories, by the cumulative logit: logit P(outcome ≤ k) = cut[k] − linear predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit
lazy from scipy.stats import logistic

from partialpool.arrays import Floats
from partialpool.model.likelihoods.base import BaseLikelihood
from partialpool.special import softplus


def cut_names(categories: Sequence[str]) -> list[str]:
    return [f"cut[{k}]" for k in range(1, len(categories))]


def scores(categories: Sequence[str]) -> Floats:
    """What each category counts for in a mean: its own number, or else its place from 1."""
    try:
        return np.array(list(map(float, categories)))
    except ValueError:
        return np.asarray(np.arange(len(categories)) + 1.0)


@dataclass(frozen=True)
class Ordinal(BaseLikelihood):
    """An outcome is its category's position, from 0. A row's "mean" is its linear predictor."""

    cuts: Floats = field(default_factory=lambda: np.empty((1, 0)))  # by draw
    categories: tuple[str, ...] = ()

    parameters: ClassVar[dict[str, str]] = {"cut": "location"}
    support = "real"
    is_count = has_trials = False
    size_name, link_name = "number of rows", "log odds of a higher category"
    ratio_name = "odds ratio"
    stan_code, latent_variance = 5, np.pi**2 / 3

    def describe(self, outcome: str, size: str | None) -> str:
        return (
            f"The ordered categories of {outcome} were modelled by the cumulative logit, with "
            "proportional odds."
        )

    def given(self, state: Mapping[str, Floats], categories: Sequence[str]) -> Self:
        cuts = np.column_stack([state[name] for name in cut_names(categories)])
        return type(self)(cuts, tuple(categories))

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, linear: Floats) -> Floats:
        return linear

    @cached_property
    def _edges(self) -> Floats:
        return np.pad(self.cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))

    def expectations(self, linear: Floats) -> dict[str, Floats]:
        at_most = [0, *(expit(cut[:, None] - linear) for cut in self.cuts.T), 1]
        shares = [np.asarray(high - low) for low, high in pairwise(at_most)]
        found = {f"p[{name}]": share for name, share in zip(self.categories, shares, strict=True)}
        return found | {"theta": np.tensordot(scores(self.categories), shares, 1)}

    def log_density(self, outcome: Floats, mean: Floats, size: Floats) -> Floats:
        low, high = (self._edges[:, outcome.astype(np.int64) + k] - mean for k in (0, 1))
        from_above = logistic.sf(low) - logistic.sf(high)  # which keeps its digits in that tail
        return np.asarray(
            np.log(np.where(low > 0, from_above, logistic.cdf(high) - logistic.cdf(low)))
        )

    def draw(self, mean: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        latent = mean + rng.logistic(size=mean.shape)
        return np.asarray(
            np.sum([latent > cut[:, None] for cut in self.cuts.T], axis=0, dtype=np.float64)
        )

    def rough_level(self, outcome: Floats, size: Floats) -> float:
        return 0.0

    def log_likelihood(self, outcome: Floats, size: Floats, linear: Floats) -> Floats:
        """F(b) − F(a) = F(b) F(−a) (1 − exp(a − b)), for the logistic F."""
        position, edges = outcome.astype(np.int64), self._edges.astype(linear.dtype)
        of_width = np.log(-np.expm1(-np.diff(self._edges)))[:, position]
        low, high = edges[:, position], edges[:, position + 1]
        return np.asarray(of_width - softplus(linear - high) - softplus(low - linear))


LIKELIHOOD = Ordinal()
