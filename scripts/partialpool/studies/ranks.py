"""Calibration's verdict, from the ranks of all replicates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from partialpool.arrays import Ints
from partialpool.studies.replicates import successes

DRAWS = 99  # so that ranks take 100 values
FALSE_ALARM_RATE = 0.01  # over all quantities, routes and analyses of a run


@dataclass(frozen=True)
class Calibration:
    table: pd.DataFrame  # calibration.csv
    counts: Ints  # for each of its rows, how many replicates had each rank


def _central_share(counts: Ints, percent: int) -> float:
    outside = (DRAWS + 1) * (100 - percent) // 200
    return float(counts[outside:-outside].sum() / counts.sum())


def summarise_ranks(rows: pd.DataFrame, analyses: int = 1) -> Calibration:
    """Each of the run's `analyses` gets an equal share of the false alarms, and so does each of
    its curves. That holds however the curves depend on each other."""
    from partialpool.studies.uniformity import p_value  # scipy.stats is slow to import

    kept = pd.concat([successes(part) for _, part in rows.groupby("route", sort=False)])
    keys = ["route", "parameter", *(key for key in ("factor", "group", "parent") if key in kept)]
    curves = kept.fillna(dict.fromkeys(keys, "")).groupby(keys, sort=False)["rank"]
    counts = np.array([np.bincount(r.astype(int), minlength=DRAWS + 1) for _, r in curves])
    table = curves.size().rename("replicates").reset_index()
    failed = rows.loc[rows["failure"] != "", "route"].value_counts()
    table = table.assign(
        failed=table["route"].map(failed).fillna(0).astype(int),
        coverage_50=[_central_share(each, 50) for each in counts],
        coverage_90=[_central_share(each, 90) for each in counts],
        p_value=[p_value(each) for each in counts],
        limit=FALSE_ALARM_RATE / analyses / len(table),
    )
    return Calibration(table.assign(passed=table["p_value"] > table["limit"]), counts)
