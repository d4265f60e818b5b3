"""Log ratios on their natural scale. Quantiles carry over exactly, which means do not."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats

REPORTED = ["q2.5", "q50", "q97.5"]


def ratio_columns(table: pd.DataFrame, prefix: str = "ratio") -> dict[str, Floats]:
    with np.errstate(over="ignore"):
        return {f"{prefix}_{name}": np.exp(table[name].to_numpy()) for name in REPORTED}


def with_ratios(table: pd.DataFrame, is_log_ratio: "pd.Series[bool]") -> pd.DataFrame:
    """Ratio columns for these rows, if there are any."""
    if not is_log_ratio.any():
        return table
    return table.assign(**ratio_columns(table[REPORTED].where(is_log_ratio)))
