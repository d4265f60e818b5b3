"""A model's rows as numbers: outcomes, predictors, and the level of each factor in each row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints
from partialpool.model.arms import Arms

if TYPE_CHECKING:
    from partialpool.model.coding import Coding


@dataclass(frozen=True)
class Predictor:
    """One column of the design: a numeric column, or the indicator of one category."""

    column: str
    values: Floats  # by row, in the user's units
    centre: float = 0.0  # where intercepts hold: the mean under `center`, 0 for an indicator
    level: str | None = None  # the category that an indicator marks
    reference: str | None = None  # the category that it is compared with

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    @property
    def centred(self) -> Floats:
        return self.values - self.centre

    def take(self, rows: Ints) -> Predictor:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Factor:
    """The rows' side of one `GroupTerm`. Levels are numbered by first appearance."""

    labels: tuple[str, ...]  # by level; those of a nested factor are unique only within a parent
    index: Ints  # by row: its level
    slopes: tuple[Predictor, ...] = ()  # the columns that vary by level, beside the intercept

    def take(self, rows: Ints) -> Factor:
        return Factor(self.labels, self.index[rows], tuple(s.take(rows) for s in self.slopes))

    def relevelled(self, kept: Ints, index: Ints) -> Factor:
        """With the levels `kept`, which may repeat, and the rows' places among those."""
        return replace(self, labels=tuple(self.labels[level] for level in kept), index=index)


@dataclass(frozen=True)
class Truth:
    """The values that simulated data came from."""

    population: dict[str, float]
    groups: dict[str, Floats]  # by estimand, in the order of the engine's units
    by_factor: tuple[dict[str, Floats], ...] = ()  # of a formula: `groups`, for each factor


@dataclass(frozen=True)
class ParsedTable:
    """The rows that were kept, as the user's columns, before any coding. The audit reads these."""

    columns: dict[str, Floats | pd.Categorical[str]]
    keys: dict[str, Any]  # the config's keys that give the columns their roles
    # The same columns of the rows that were left out for a missing value.
    left_out: dict[str, Floats | pd.Categorical[str]] = field(default_factory=dict)
    numbers: dict[str, Floats] = field(default_factory=dict)  # of columns also read as labels


@dataclass(frozen=True)
class Design:
    factors: tuple[Factor, ...]  # one for each of the model's terms, the outermost first
    outcome: Floats  # by row: the measurement, successes or events
    size: Floats  # by row: trials or exposure, which may be 0; 1 for measurements
    se: Floats | None = None  # by row, when the file gives or implies standard errors
    offset: Floats | None = None  # by row, on the link scale: such as an outside model's risk
    covariates: tuple[Predictor, ...] = ()  # the columns whose coefficients all groups share
    traits: dict[str, Floats] = field(default_factory=dict)  # by group: for the trend check
    notes: tuple[str, ...] = ()  # what reading changed or left out, in sentences for the user
    overdispersed: bool = False  # whether the model must allow for extra variation between rows
    truth: Truth | None = None
    table: ParsedTable | None = None  # what the rest was coded from, if it was read
    arms: Arms | None = None  # with these, `outcome` and `se` are approximations for display
    # A formula has these in place of `covariates` and the factors' `slopes`.
    coding: Coding | None = None
    inputs: dict[str, Floats] = field(default_factory=dict)  # see coding.Inputs
    lead: int = -1  # the factor whose levels are the groups
    categories: tuple[str, ...] = ()  # of an ordinal outcome, which holds their positions

    @property
    def row_count(self) -> int:
        return len(self.outcome)

    # "Groups" are the levels of the innermost factor, and "parents" those of the factor around it.
    # With a formula they are those of any one factor, and there are no parents.

    @property
    def labels(self) -> tuple[str, ...]:
        return self.factors[self.lead].labels

    @property
    def group(self) -> Ints:
        return self.factors[self.lead].index

    @property
    def group_count(self) -> int:
        return len(self.labels)

    @property
    def varying(self) -> Predictor | None:
        """The predictor whose slope varies by group."""
        return next(iter(self.factors[-1].slopes), None)

    @property
    def parent_labels(self) -> tuple[str, ...]:
        return self.factors[-2].labels if len(self.factors) > 1 and not self.coding else ()

    @cached_property
    def parent(self) -> Ints | None:
        """By group, as its rows show it; −1 for a group that has none."""
        if len(self.factors) == 1 or self.coding:
            return None
        parent = np.full(self.group_count, -1)
        parent[self.group] = self.factors[-2].index
        return parent

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (*self.factors[-1].slopes, *self.covariates)

    def covariate_matrix(self) -> Floats:
        """The centred covariates, rows by columns."""
        matrix = np.empty((self.row_count, len(self.covariates)), order="F")
        for position, covariate in enumerate(self.covariates):
            matrix[:, position] = covariate.centred
        return matrix

    def fixed_matrix(self) -> Floats:
        """A formula's shared columns, the intercept among them."""
        assert self.coding
        return self.coding.matrix(self.inputs, self.coding.fixed, self.row_count)

    def varying_matrix(self, factor: int) -> Floats:
        """The columns of a formula that vary by this factor."""
        assert self.coding
        return self.coding.matrix(self.inputs, self.coding.varying[factor], self.row_count)

    def take(self, rows: Ints) -> Design:
        """These rows alone. Levels keep their numbers, and predictors their centres."""
        return replace(
            self,
            factors=tuple(factor.take(rows) for factor in self.factors),
            outcome=self.outcome[rows],
            size=self.size[rows],
            se=None if self.se is None else self.se[rows],
            offset=None if self.offset is None else self.offset[rows],
            covariates=tuple(covariate.take(rows) for covariate in self.covariates),
            inputs={key: values[rows] for key, values in self.inputs.items()},
            table=None,
            arms=None if self.arms is None else self.arms.take(rows),
        )

    def without_empty_levels(self) -> Design:
        factors = (f.relevelled(*np.unique(f.index, return_inverse=True)) for f in self.factors)
        return replace(self, factors=tuple(factors))


@dataclass(frozen=True)
class Cases:
    """Rows to predict for. `rows.outcome` is NaN, and `rows` has its own levels."""

    rows: Design
    known: tuple[Ints, ...]  # by factor and level: its number in the fitted data, or −1 if unseen

    @classmethod
    def unseen(cls, rows: Design) -> Cases:
        return cls(rows, tuple(np.full(len(factor.labels), -1) for factor in rows.factors))

    @property
    def known_group(self) -> Ints:
        return self.known[self.rows.lead]

    @property
    def known_parent(self) -> Ints | None:
        return self.known[-2] if self.rows.parent is not None else None

    def separate(self, rows: Ints) -> Cases:
        """These rows, each with a level of its own in every factor."""
        taken, own = self.rows.take(rows), np.arange(len(rows))
        known = tuple(k[f.index] for k, f in zip(self.known, taken.factors, strict=True))
        factors = tuple(factor.relevelled(factor.index, own) for factor in taken.factors)
        return Cases(replace(taken, factors=factors), known)
