"""What the predictions and the checks of the model hand on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from partialpool.arrays import Floats

OBSERVATION = "observation"  # the `parameter` of predictions.csv that is data and not a term
EXPECTED = "expected"  # with a formula, the one that is that observation's expected value
MISSING_SLOPE = "missing_slope"  # the topic of that finding, and so the code of its caution


def new_group_row(
    table: pd.DataFrame, parameter: str, factor: str | None = None
) -> pd.Series[float]:
    """The default prediction for a new group, in a new parent if there are three levels. With a
    formula, for a new level of `factor` or else of the leading one, whose rows come first."""
    wanted = table["case"].isna() & table["new_group"] & (table["parameter"] == parameter)
    if factor and "factor" in table:
        wanted &= table["factor"] == factor
    if "level" in table:
        wanted &= table["new_parent"] & (table["level"] == 2)
    return table[wanted].iloc[0]


@dataclass(frozen=True)
class Finding:
    """A sentence whose nouns the report fills in. Users' text is never part of the template."""

    topic: str  # "fit", MISSING_SLOPE, "exchangeability" or "prior"
    flagged: bool  # whether it should change the reader's trust in the answer
    template: str  # {group} and {groups} stand for what the reader calls them
    values: dict[str, Any] = field(default_factory=dict)  # of its other fields
    columns: dict[str, str] = field(default_factory=dict)  # the fields that name a user's column
    too_narrow: bool = False  # whether it says that groups' intervals are

    def worded(self, one: str, many: str, called: Callable[[str], str]) -> str:
        columns = {key: called(column) for key, column in self.columns.items()}
        return self.template.format(group=one, groups=many, **self.values, **columns)

    @property
    def text(self) -> str:
        return self.worded("group", "groups", str)


@dataclass(frozen=True)
class SmallStudies:
    """The regression of estimates on their standard errors."""

    z: float
    p_value: float
    limit: tuple[float, float, float]  # the estimate at a standard error of 0, and its 95% interval
    p_by_size: float | None  # for counts in two arms: the same test on the arms' sizes alone
    flagged: bool


@dataclass(frozen=True)
class Findings:
    predictions: pd.DataFrame  # predictions.csv
    prediction_notes: tuple[str, ...]
    checks: pd.DataFrame
    replicated: Floats  # for each row of `checks`, its statistic in every replicate
    trends: pd.DataFrame
    sensitivity: pd.DataFrame
    sentences: tuple[Finding, ...]
    small_studies: SmallStudies | None = None

    @property
    def flags(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.sentences if finding.flagged)

    def new_group(self, parameter: str, factor: str | None = None) -> pd.Series[float]:
        return new_group_row(self.predictions, parameter, factor)
