"""The layout of pooling.csv, and the notes on it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.compare.results import METHODS


def stack_methods(
    tables: Sequence[pd.DataFrame], shrinkages: Sequence[Floats], on_boundary: Sequence[str]
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """From a table like groups.csv for each method, and the shrinkage of the last two."""
    labels = list(tables[0].loc[:, :"parameter"].columns[:-1])
    missing = tables[0]["mean"].isna()
    extremes, parts = (np.where(missing, np.nan, 0), np.ones(len(missing))), []
    for table, method, shrinkage in zip(tables, METHODS, [*extremes, *shrinkages], strict=True):
        parts.append(table.assign(shrinkage=np.clip(shrinkage, 0, 1)))
        parts[-1].insert(len(labels) + 1, "method", method)
    notes = []
    if missing.any():
        by_unit = missing.groupby([tables[0][label] for label in labels], sort=False).any()
        notes.append(
            f"For {by_unit.sum():,} of {len(by_unit):,} groups, their own data give no finite "
            "estimate, so those cells of the unpooled method are empty."
        )
    if on_boundary:
        notes.append(
            f"The likelihood is highest with {' and '.join(on_boundary)} at the edge of "
            "the possible values. Empirical Bayes takes that as certain, so its intervals are far "
            "too narrow here."
        )
    return pd.concat(parts, ignore_index=True), tuple(notes)
