"""What all samplers of a model are compared on: the population's parameters and some effects."""

from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, evenly_spaced
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.model.draws import LATENT, State, stacked
from partialpool.results import Solution


class Quantities:
    """No sampler is asked for an average over the whole case mix, which peers do not offer."""

    def __init__(self, engine: Any, most: int | None = None) -> None:
        """Of all effects, or of a spread of `most` groups."""
        self.engine, self.is_formula = engine, bool(engine.model.formula)
        if self.is_formula:
            count = engine.layout.effect_count
            self.places = evenly_spaced(count, most or count)
            return
        count, self.names = len(engine.units), list(engine.standard.raw_names)
        self.units = spread_of_units(engine, most) if most else np.arange(count)
        self.places = np.concatenate([self.units + at * count for at in range(len(self.names))])

    def published(self, draws: Floats) -> Floats:
        """From a sampler's own, with the shape (parameters and raw effects, chains, draws)."""
        if self.is_formula or self.names == ["effect"]:
            return draws
        engine, flat = self.engine, draws.reshape(len(draws), -1)
        population, effects = np.split(flat, [len(engine.population)])
        found = engine.standard.publish(
            dict(zip(engine.population, population, strict=True)),
            dict(zip(self.names, np.hsplit(effects.T, len(self.names)), strict=True)),
            engine.standard.traits.take(self.units),
        )
        return np.vstack([population, *(found[name].T for name in self.names)]).reshape(draws.shape)

    def of_state(self, state: State, rng: np.random.Generator) -> Floats:
        """As published, with the shape (draws, quantities)."""
        population = stacked(state, list(self.engine.population))
        if self.is_formula:
            return np.hstack([population, state[LATENT][:, self.places]])
        drawn = self.engine.draw_units(state, self.units, rng)
        return np.hstack([population, *(drawn[name] for name in self.names)])

    def summaries(self, solution: Solution) -> pd.DataFrame:
        population = solution.tables.population.assign(kurtosis=solution.kurtosis["population"])
        groups = solution.tables.groups.assign(kurtosis=solution.kurtosis["groups"])
        names = groups["parameter"]
        is_raw = names.str.startswith("effect[") if self.is_formula else names.isin(self.names)
        parts = [population[: len(self.engine.population)], groups[is_raw].iloc[self.places]]
        return pd.concat(parts, ignore_index=True)
