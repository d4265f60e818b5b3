"""Errors of estimates against the truth: within one data set, and over all replicates."""

import pandas as pd

from partialpool.engines.protocol import Engine
from partialpool.model.simulation import true_groups
from partialpool.studies.replicates import successes

SETTING = ["size", "spread"]
QUANTITY = ("factor", "parameter", "level")  # those that groups.csv has


def score(engine: Engine, estimates: pd.DataFrame) -> pd.DataFrame:
    """One data set's errors, averaged over the groups that each method has an estimate for."""
    estimates = estimates.merge(true_groups(engine.data, engine.model), validate="many_to_one")
    truth = estimates["value"]
    low, high = estimates["q2.5"], estimates["q97.5"]
    # A posterior with very heavy tails has no mean.
    centre = estimates["mean"].fillna(estimates["q50"])
    keys = [key for key in (*QUANTITY, "method") if key in estimates]
    errors = estimates[keys].assign(
        estimated=centre.notna(),
        squared_error=(centre - truth) ** 2,
        coverage=((low <= truth) & (truth <= high)).astype(float).where((high - low).notna()),
        width=high - low,
    )
    return errors.groupby(keys, sort=False).mean().reset_index()


def summarise_recovery(rows: pd.DataFrame) -> pd.DataFrame:
    """recovery.csv. Groups of one data set err together, so errors are taken across replicates."""
    kept = successes(rows)
    keys = [key for key in (*QUANTITY, "method") if key in kept]
    fates = rows.drop_duplicates([*SETTING, "replicate"])
    counts = fates.assign(replicates=fates["failure"] == "", failed=fates["failure"] != "")
    grid = counts.groupby(SETTING)[["replicates", "failed"]].sum().reset_index()
    grouped = kept.groupby(SETTING + keys)[["estimated", "squared_error", "coverage", "width"]]
    mean, error = grouped.mean(), grouped.sem()
    rmse = mean["squared_error"] ** 0.5
    found = pd.DataFrame(
        {
            "estimated": mean["estimated"],
            "rmse": rmse,
            "rmse_mcse": error["squared_error"] / (2 * rmse),
            "coverage": mean["coverage"],
            "coverage_mcse": error["coverage"],
            "width": mean["width"],
            "width_mcse": error["width"],
        }
    )
    # A setting at which every replicate failed keeps its rows.
    table = grid.merge(kept[keys].drop_duplicates(), how="cross")
    table = table.merge(found.reset_index(), how="left", on=SETTING + keys)
    table = table.astype({"level": int} if "level" in keys else {})
    return table[[*SETTING, *keys, "replicates", "failed", *found.columns]]
