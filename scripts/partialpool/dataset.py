"""Validated rows in the one shape that every family reads."""

from dataclasses import dataclass, field, replace

import numpy as np

from partialpool.arrays import Floats, Ints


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


@dataclass(frozen=True)
class Truth:
    """The values that simulated data came from."""

    population: dict[str, float]
    groups: dict[str, Floats]  # by parameter, in the order of the family's units


@dataclass(frozen=True)
class Dataset:
    """Rows and their groups. Groups and parents are numbered by first appearance."""

    labels: tuple[str, ...]  # one per group; with three levels, unique only within a parent
    group: Ints  # by row
    outcome: Floats  # by row: the measurement, successes or events
    size: Floats  # by row: trials or exposure, which may be 0; 1 for measurements
    se: Floats | None = None  # by row, when the file gives or implies standard errors
    offset: Floats | None = None  # by row: the logit of an outside model's risk
    varying: Predictor | None = None
    covariates: tuple[Predictor, ...] = ()
    parent_labels: tuple[str, ...] = ()
    parent: Ints | None = None  # by group
    traits: dict[str, Floats] = field(default_factory=dict)  # by group: for the trend check
    notes: tuple[str, ...] = ()  # what reading changed or left out, in sentences for the user
    truth: Truth | None = None

    @property
    def group_count(self) -> int:
        return len(self.labels)

    @property
    def row_count(self) -> int:
        return len(self.group)

    def design(self) -> Floats:
        """The centred covariates, rows by columns."""
        matrix = np.empty((self.row_count, len(self.covariates)), order="F")
        for position, covariate in enumerate(self.covariates):
            matrix[:, position] = covariate.centred
        return matrix

    def take(self, rows: Ints) -> "Dataset":
        """These rows alone. Groups keep their numbers, and predictors their centres."""

        def part(predictor: Predictor) -> Predictor:
            return replace(predictor, values=predictor.values[rows])

        return replace(
            self,
            group=self.group[rows],
            outcome=self.outcome[rows],
            size=self.size[rows],
            se=None if self.se is None else self.se[rows],
            offset=None if self.offset is None else self.offset[rows],
            varying=None if self.varying is None else part(self.varying),
            covariates=tuple(map(part, self.covariates)),
        )


@dataclass(frozen=True)
class Cases:
    """Rows to predict for. `rows.outcome` is NaN, and `rows.labels` lists the cases' own groups."""

    rows: Dataset
    known_group: Ints  # by group of `rows`: its number in the fitted data, or -1 if unseen
    known_parent: Ints | None = None  # by parent of `rows`, likewise
