"""What the comparison of pooling methods needs beside an engine: the other estimators.

Units are the rows of groups.csv. Groups are the innermost of them, numbered as in the data.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import pandas as pd

from partialpool.arrays import Bools, Floats, Ints
from partialpool.compare.funnel_limits import Funnel
from partialpool.integrate.conditionals import Conditional
from partialpool.model.design import Design

# The hierarchy's posterior medians by name. A group's own estimate is adjusted with them.
Estimates = dict[str, float]

# For each term, a row per unit: the estimate, its standard error, then the quantiles asked for.
Summaries = dict[str, Floats]


@dataclass(frozen=True)
class Source:
    """One line of an analysis of variance."""

    name: str
    squares: float
    df: int
    error: Source | None = None  # what an F test divides by; None if the variance is known
    on_boundary: bool = False  # whether it is a likelihood ratio that tests for a variance of 0


@dataclass(frozen=True)
class Variation:
    test: str
    sources: tuple[Source, ...]  # the first compares all groups
    has_i_squared: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prediction:
    """Of M groups, each given the node and the other groups."""

    log_score: Floats  # (K, M)
    below: Floats  # (K, M, tested): the mid-p area below the group's result; NaN if not asked for


class Estimators(Protocol):
    tested: tuple[str, ...]  # the terms in which a group can be outlying
    has_data: Bools  # by group
    cost: float  # roughly, the terms that `predict` sums for a node and a group

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        """From each unit's own data; NaN where they give no estimate."""

    def pooled(self, probabilities: Floats) -> Summaries:
        """If units did not differ. One row may stand for all."""

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        """The population's weight in each term given the node, with shape (K, M)."""

    def log_likelihood(self, nodes: Floats) -> Floats:
        """The marginal likelihood, up to a constant, maximised over what is not a coordinate."""

    def empirical_bayes(
        self, maximum: Floats, units: Ints
    ) -> tuple[dict[str, Conditional], dict[str, Floats]]:
        """Each term and its shrinkage, with shape (1, M), given the node of highest likelihood."""

    def rests_on_maximum(self) -> bool:
        """Whether `empirical_bayes` uses that node for any unit."""

    def variation(self, estimates: Estimates) -> Variation: ...

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]: ...

    def observed_expected(self, estimates: Estimates) -> pd.DataFrame | None:
        """By unit: size, crude_rate, observed, expected and perhaps expected_outside."""

    def predict(self, source: Self, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        """The nodes are those of `source`: `self`, or the estimators `without` a group."""

    def without(self, group: int) -> Design | None:
        """The other groups' data, or None if they are known to leave the posterior improper."""

    def complete_log_scores(self) -> Floats:
        """Each group's log score under complete pooling of the others."""
