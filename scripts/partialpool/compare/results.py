"""What the comparison of pooling methods hands on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.compare.funnel_limits import Funnel
from partialpool.compare.gaps import gap_of

METHODS = ("none", "complete", "empirical_bayes", "hierarchical")


@dataclass(frozen=True)
class Classical:
    """The test of no differences between groups."""

    name: str  # "ANOVA F test", "Cochran's Q", "chi-square test" or "likelihood-ratio test"
    # source, sum_squares, df, mean_square, statistic, p_value. Row 0 is the test of all groups.
    # With a formula those are the leading factor's, and the other factors' tests follow.
    table: pd.DataFrame
    choice: str | None  # "none" if it rejects at 5%, else "complete"; None if there is no test
    i_squared: float | None  # from 0 to 1, with Cochran's Q
    notes: tuple[str, ...]


@dataclass(frozen=True)
class HeldOut:
    """Each group predicted from the others. With three levels, these are the inner groups, and
    with a formula the levels of its leading factor."""

    # A row per group: [factor], group, [parent], unit, log_score, log_score_complete, parameter,
    # p_below, p_value, outlying, route. `unit` is the row of `engine.units`. `p_below` is the
    # predictive probability of a lower result, in the `parameter` where it is most extreme.
    groups: pd.DataFrame
    threshold: float  # a group is outlying if its two-sided `p_value` is below this
    scored: int  # the groups that both models score, over which the next four run
    log_score: float
    log_score_complete: float
    difference: float  # partial less complete pooling: positive favours the hierarchy
    difference_se: float
    notes: tuple[str, ...]
    # A formula's log scores when other parts are left out, for the comparison of analyses: the
    # levels of each other factor, with its position, and the rows.
    by_other_factor: tuple[tuple[int, Floats], ...] = ()
    by_row: Floats | None = None

    @property
    def outliers(self) -> pd.DataFrame:
        """The outlying groups, the most extreme first."""
        return self.groups[self.groups["outlying"]].sort_values(["p_value", "log_score"])

    @property
    def favours(self) -> str | None:
        """Either "hierarchical" or "complete", if it leads clearly."""
        differences = (self.groups["log_score"] - self.groups["log_score_complete"]).to_numpy()
        if not gap_of(differences[np.isfinite(differences)].tolist()).is_clear:
            return None
        return "hierarchical" if self.difference > 0 else "complete"


@dataclass(frozen=True)
class Pooling:
    # pooling.csv: the label columns of groups.csv, parameter, method, the summaries, shrinkage.
    # It runs method by method, and each method's rows are in the order of groups.csv.
    table: pd.DataFrame
    classical: Classical
    held_out: HeldOut
    funnels: tuple[Funnel, ...]
    # A row per unit: group, [level, parent], size, crude_rate, observed, expected,
    # [expected_outside]. Only for the logistic and Poisson models, and formulas for counts.
    adjustment: pd.DataFrame | None
    notes: tuple[str, ...]  # on `table`, in sentences for the user
