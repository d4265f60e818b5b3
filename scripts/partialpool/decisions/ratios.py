"""Log ratios and Fisher's z on their natural scales. Quantiles carry over exactly; means do not."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats

REPORTED = ["q2.5", "q50", "q97.5"]


def natural_columns(table: pd.DataFrame, scale: str) -> dict[str, Floats]:
    """`scale` is "correlation" or a kind of ratio, and names the columns."""
    back = np.tanh if scale == "correlation" else np.exp
    with np.errstate(over="ignore"):
        return {f"{scale}_{name}": back(table[name].to_numpy()) for name in REPORTED}


def with_natural_columns(table: pd.DataFrame, scale: str, rows: "pd.Series[bool]") -> pd.DataFrame:
    """Filled in for these rows, if there are any."""
    if not rows.any():
        return table
    return table.assign(**natural_columns(table[REPORTED].where(rows), scale))
