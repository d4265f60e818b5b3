"""The layout of population.csv and groups.csv, and their rows from draws."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.engines.protocol import Engine
from partialpool.results import PROBABILITIES, SUMMARY_COLUMNS


def population_table(names: tuple[str, ...], rows: Floats) -> pd.DataFrame:
    return pd.DataFrame({"parameter": names, **dict(zip(SUMMARY_COLUMNS, rows.T, strict=True))})


def groups_table(engine: Engine, summaries: dict[str, Floats]) -> pd.DataFrame:
    """From each term's summaries, a row per unit."""
    parts = [
        engine.units.assign(
            parameter=term.name, **dict(zip(SUMMARY_COLUMNS, summaries[term.name].T, strict=True))
        )
        for term in engine.model.estimands
    ]
    return pd.concat(parts, ignore_index=True)


def summarise_draws(draws: Floats) -> Floats:
    """A row of SUMMARY_COLUMNS for each column of draws."""
    ordered = np.array(draws.T, order="C")
    ordered.sort()  # several times faster than np.quantile's partitions
    position = PROBABILITIES * (len(draws) - 1)
    left = position.astype(np.int64)
    below, above = ordered[:, left], ordered[:, np.minimum(left + 1, len(draws) - 1)]
    with np.errstate(all="ignore"):
        found = below + (position - left) * (above - below)
        ordered -= found[:, 2:3]
        shift = ordered.mean(axis=1)
        squares = np.einsum("mn,mn->m", ordered, ordered) - len(draws) * shift**2
        return np.column_stack([found[:, 2] + shift, np.sqrt(squares / (len(draws) - 1)), found])
