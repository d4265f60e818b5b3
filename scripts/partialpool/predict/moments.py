"""Which moments of derived quantities exist. Draws always have them, so they cannot tell."""

import math

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.model.description import Estimand

# Each function returns two factors, for the mean and the sd: 1 if it exists and NaN if not.


def _of_all(population: pd.DataFrame, names: list[str]) -> Floats:
    rows = population.loc[population["parameter"].isin(names), ["mean", "sd"]]
    return np.where(rows.notna().all().to_numpy(), 1, np.nan)


def of_centre(engine: AnyEngine, population: pd.DataFrame, term: Estimand) -> Floats:
    """Of the population's centre."""
    if term.support == "probability":
        return np.ones(2)
    centres = [n for n in engine.priors if n == "rate" or engine.model.kind_of(n) == "location"]
    return _of_all(population, centres)


def of_new_group(engine: Engine, population: pd.DataFrame, term: Estimand) -> Floats:
    """Of a group drawn from the population, in a new parent if there are three levels."""
    if term.support == "probability":
        return np.ones(2)
    exists = of_centre(engine, population, term) * _of_all(population, [term.spread])
    if term.support == "positive" and engine.model.has_normal_effects:
        # The k-th moment of a lognormal rate grows like exp(k²τ²/2). The likelihood falls only
        # like a power of τ, so the prior alone must outweigh that.
        prior = engine.priors[term.spread]
        sd = prior.arguments[1] if prior.name == "normal" else math.inf
        tail = sd if math.isinf(prior.bounds[1]) else 0
        exists = exists * np.where(np.array([1, 2]) * tail < 1, 1, np.nan)
    return exists


def of_noise(engine: Engine, population: pd.DataFrame) -> Floats:
    """Of what an observation adds to its group's terms."""
    if engine.model.likelihood.has_trials:
        return np.ones(2)
    return _of_all(population, ["sigma", *(n for n in engine.population if n.startswith("coef["))])
