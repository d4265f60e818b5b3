"""What the predictions and the checks of the model hand on."""

from dataclasses import dataclass

import pandas as pd

from partialpool.arrays import Floats

OBSERVATION = "observation"  # the `parameter` of predictions.csv that is data and not a term


def new_group_row(table: pd.DataFrame, parameter: str) -> "pd.Series[float]":
    """The default prediction for a new group, in a new parent if there are three levels."""
    wanted = table["case"].isna() & table["new_group"] & (table["parameter"] == parameter)
    if "level" in table:
        wanted &= table["new_parent"] & (table["level"] == 2)
    return table[wanted].iloc[0]


@dataclass(frozen=True)
class Finding:
    topic: str  # "fit", "exchangeability" or "prior"
    flagged: bool  # whether it should change the reader's trust in the answer
    text: str


@dataclass(frozen=True)
class Findings:
    predictions: pd.DataFrame  # predictions.csv
    prediction_notes: tuple[str, ...]
    checks: pd.DataFrame
    replicated: Floats  # for each row of `checks`, its statistic in every replicate
    trends: pd.DataFrame
    sensitivity: pd.DataFrame
    sentences: tuple[Finding, ...]

    @property
    def flags(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.sentences if finding.flagged)

    def new_group(self, parameter: str) -> "pd.Series[float]":
        return new_group_row(self.predictions, parameter)
