"""The layout of population.csv and groups.csv, and their rows from draws."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints
from partialpool.engines.protocol import AnyEngine
from partialpool.model.draws import Effects, State, stacked
from partialpool.results import PROBABILITIES, SUMMARY_COLUMNS


def population_table(names: tuple[str, ...], rows: Floats) -> pd.DataFrame:
    return pd.DataFrame({"parameter": names, **dict(zip(SUMMARY_COLUMNS, rows.T, strict=True))})


def groups_table(engine: AnyEngine, summaries: dict[str, Floats]) -> pd.DataFrame:
    """From each term's summaries, a row per unit."""
    names, count = [term.name for term in engine.model.estimands], len(engine.units)
    units = engine.units.iloc[np.tile(np.arange(count), len(names))].reset_index(drop=True)
    labels = tuple(name for name in names for _ in range(count))
    rows = np.vstack([summaries[name] for name in names])
    return pd.concat([units, population_table(labels, rows)], axis=1)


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


def population_draws(engine: AnyEngine, state: State) -> State:
    """Of every row of population.csv."""
    return {name: state[name] for name in engine.population} | engine.standard.overall(state)


def summarise_population(engine: AnyEngine, state: State) -> pd.DataFrame:
    draws = population_draws(engine, state)
    return population_table(tuple(draws), summarise_draws(stacked(draws, list(draws))))


def overall_draws(engine: AnyEngine, state: State) -> Effects:
    """Each estimand of a typical group, with shape (n, 1)."""
    of_factor = getattr(engine, "publisher", engine.standard)  # the other factors cost much
    draws, zero = state | of_factor.overall(state), np.zeros(len(state[engine.population[0]]))
    return {e.name: draws.get(e.overall or "", zero)[:, None] for e in engine.model.estimands}


def spots_of(engine: AnyEngine, units: Ints, effects: Effects) -> tuple[Ints, Floats]:
    """The rows of groups.csv that these units have, and their draws side by side."""
    estimands = engine.model.estimands
    rows = np.concatenate([units + k * len(engine.units) for k in range(len(estimands))])
    return rows, np.hstack([effects[estimand.name] for estimand in estimands])
