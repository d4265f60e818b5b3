"""What each route and the verification hand on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Bools, Floats, Ints
from partialpool.model.draws import State

PROBABILITIES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
QUANTILE_COLUMNS = ["q2.5", "q25", "q50", "q75", "q97.5"]
SUMMARY_COLUMNS = ["mean", "sd", *QUANTILE_COLUMNS]
SOLUTION_DRAWS = 10_000


@dataclass(frozen=True)
class Tables:
    """population.csv and groups.csv. Group rows run term by term, each over all units in order."""

    population: pd.DataFrame
    groups: pd.DataFrame


@dataclass(frozen=True)
class Quadrature:
    """Weighted nodes that stand for the posterior of the coordinates."""

    nodes: Floats  # (K, coordinates)
    weights: Floats  # (K,), summing to 1
    edge: Bools | None = None  # the outermost nodes, if these are a lattice's


@dataclass(frozen=True)
class Accuracy:
    """The analytic route's account of its own error."""

    method: str  # "quadrature" or "importance sampling"
    node_count: int
    error: float  # of means and sds, in posterior sds
    cdf_error: float  # standard error of a hyperparameter's CDF at its median
    edge_mass: float  # share of the mass on the outermost nodes, or on the heaviest random node
    effective_share: float = 1.0  # effective over actual nodes, for importance sampling


@dataclass(frozen=True)
class Solution:
    """The analytic route's answer."""

    tables: Tables
    rule: Quadrature
    group_rule: Quadrature  # fewer nodes, which integrate the units' conditionals as well
    mode: Floats  # of the density on the coordinates
    draws: Floats  # independent draws of the coordinates; `engine.draw_state` completes them
    accuracy: Accuracy
    kurtosis: dict[str, Floats]  # by row of the "population" and "groups" tables


@dataclass(frozen=True)
class Sample:
    """A sampler's answer. Draws run chain after chain along the first axis."""

    tables: Tables
    chains: int
    state: State
    spot: Ints  # the rows of `tables.groups` that the sampler drew itself
    spot_draws: Floats  # a column for each
    group_draw_count: int  # how many draws stand behind `tables.groups`
    statistics: dict[str, Floats]  # per draw, under ArviZ's sample_stats names
    diagnostics: pd.DataFrame  # parameter, r_hat, ess_bulk, ess_tail
    settings: dict[str, Any]
    notes: tuple[str, ...] = ()  # such as why it was run twice


@dataclass(frozen=True)
class Check:
    name: str
    kind: str  # "diagnostic", "accuracy", "agreement" or "audit"
    value: float
    limit: float
    passed: bool
    detail: str  # one sentence for the user


@dataclass(frozen=True)
class Verdict:
    checks: tuple[Check, ...]
    comparisons: pd.DataFrame  # parameter, group, statistic, analytic, sampled, z
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def reasons(self) -> list[str]:
        return [check.detail for check in self.checks if not check.passed]
