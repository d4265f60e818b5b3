"""One simulated data set after another, each with its own random numbers."""

import traceback
from collections.abc import Callable

import numpy as np
import pandas as pd

from partialpool.errors import UserError

# Of the analytic route, in posterior sds. It is the error of the coarser of two rules, and the
# finer one is used, so what remains is far below the noise of a few thousand replicates.
PRECISION = 0.02


def replicate_rng(seed: int, study: str, replicate: int) -> np.random.Generator:
    """The same whichever batch the replicate is in."""
    return np.random.default_rng([seed, *study.encode(), replicate])


def or_failure(work: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The rows of a replicate with an empty `failure`, or one row that says why there are none."""
    try:
        return work().assign(failure="")
    except OSError, MemoryError:  # no fault of the replicate
        raise
    except UserError as error:
        reason = str(error)
    except Exception as error:
        traceback.print_exc()
        reason = (
            f"An unexpected {type(error).__name__} ({str(error).strip().partition(chr(10))[0]})."
        )
    return pd.DataFrame({"failure": [reason]})


def successes(rows: pd.DataFrame) -> pd.DataFrame:
    kept = rows[rows["failure"] == ""]
    if kept.empty:
        raise UserError(f"Every replicate failed. {rows['failure'].mode().iloc[0]}")
    return kept


def failure_notes(rows: pd.DataFrame) -> list[str]:
    """The commonest reasons, each with its count."""
    counts = rows.loc[rows["failure"] != "", "failure"].value_counts()
    return [f"{count:,} fits failed: {reason}" for reason, count in counts.head(5).items()]
