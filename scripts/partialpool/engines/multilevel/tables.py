"""A formula's groups.csv: factor after factor, and within each quantity after quantity."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, blocks
from partialpool.draws import draw_count
from partialpool.engines.multilevel.core import Multilevel
from partialpool.model.draws import State
from partialpool.results import SUMMARY_COLUMNS


def all_groups(engine: Multilevel, rows: Floats) -> pd.DataFrame:
    """From a row of summaries for each of the table's."""
    labels = [p.units.assign(parameter=e.name) for p in engine.panels for e in p.model.estimands]
    table = pd.concat(labels, ignore_index=True)
    return table.assign(**dict(zip(SUMMARY_COLUMNS, rows.T, strict=False)))


def summarise_groups(
    engine: Multilevel, state: State, summarise: Callable[[Floats], Floats]
) -> Floats:
    """The rows that `summarise` makes of each quantity's draws."""
    found, rng = [], np.random.default_rng(0)  # a formula's state leaves nothing to draw
    for panel in engine.panels:
        units = np.arange(panel.data.group_count)
        parts = [
            [summarise(draws) for draws in panel.draw_units(state, units[block], rng).values()]
            for block in blocks(
                len(units), draw_count(state) * len(panel.model.estimands), engine.draw_block
            )
        ]
        found += [np.vstack(own) for own in zip(*parts, strict=True)]
    return np.vstack(found)
