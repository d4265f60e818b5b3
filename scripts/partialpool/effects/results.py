"""What is known of the predictors' effects."""

from dataclasses import dataclass

import pandas as pd

from partialpool.results import SUMMARY_COLUMNS

MEAN, DIFFERENCE, RATIO, SLOPE, JOINT_TEST = "mean", "difference", "ratio", "slope", "joint_test"
LABEL_COLUMNS = ["predictor", "parameter", "level", "versus", "within", "category"]
COLUMNS = [*LABEL_COLUMNS, *SUMMARY_COLUMNS, "p_increase", "df", "p_value"]


@dataclass(frozen=True)
class VaryingEffect:
    """One slope or contrast that differs between the levels of a factor.

    It is on the link scale, as in groups.csv, where the factor's rows whose `parameter` is
    `estimand` give it for each level. Each series has the summary columns. For a `ratio_name`,
    the exponentials of the quantiles are such ratios.
    """

    factor: int  # its position among the model's terms, and so among `engine.panels`
    estimand: str  # such as "slope[Time]" or "slope[arm=treated]"
    ratio_name: str | None
    typical: pd.Series[float]  # the estimand's `overall` row of population.csv
    between_sd: pd.Series[float]  # between new levels, each in new levels of the factors around
    new_group: pd.Series[float]  # in one such level, with average traits
    p_increase_in_new_group: float


@dataclass(frozen=True)
class PredictorEffects:
    """`table` is effects.csv, with COLUMNS. All of it is on the scale of `theta`, for a group whose
    own effects are 0, and averaged over the data's rows.

    | `parameter`  | Is                                                                   |
    | `mean`       | the outcome if every row had this `level` of the `predictor`         |
    | `difference` | that mean less the one at `versus`, the reference                    |
    | `ratio`      | the one over the other, where the means are positive                 |
    | `slope`      | the change per unit of a number that has more than two values        |
    | `joint_test` | that three or more categories do not differ: only `df` and `p_value` |

    `within` is "" for the average, or such as "Diet=2" where an interacting predictor is held.
    `category` is "" for the mean outcome, or the ordinal category whose probability it is.
    `p_increase` is the probability that a difference or slope is above 0, or a ratio above 1.
    A `measure` with a natural scale adds its `ratio_` or `correlation_` columns.
    """

    table: pd.DataFrame
    focus: str | None = None  # None also if these rows leave the predictor no effect to estimate
    varying: tuple[VaryingEffect, ...] = ()  # of the focus; those of the leading factor first

    def of_focus(self, parameter: str, within: bool = False) -> pd.DataFrame:
        """Its rows for the mean outcome: the averages or, with `within`, all the others."""
        table = self.table
        rows = table[(table["predictor"] == self.focus) & (table["parameter"] == parameter)]
        return rows[((rows["within"] != "") == within) & (rows["category"] == "")]
