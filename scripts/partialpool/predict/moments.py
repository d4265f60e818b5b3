"""Which moments of derived quantities exist. Draws always have them, so they cannot tell."""

import math

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.model.description import Estimand
from partialpool.model.priors.grammar import Prior

# Each function returns two factors, for the mean and the sd: 1 if it exists and NaN if not.


def _of_all(population: pd.DataFrame, names: list[str]) -> Floats:
    rows = population.loc[population["parameter"].isin(names), ["mean", "sd"]]
    return np.where(rows.notna().all().to_numpy(), 1, np.nan)


def _tail(prior: Prior) -> float:
    """The sd of the normal distribution whose upper tail this prior of an sd has."""
    if math.isfinite(prior.bounds[1]):
        return 0.0
    return prior.arguments[1] if prior.name == "normal" else math.inf


def _of_lognormal(tail: float) -> Floats:
    """The k-th moment of a lognormal rate grows like exp(k²τ²/2). The likelihood falls only like
    a power of τ, so the prior alone must outweigh that."""
    return np.where(np.array([1, 2]) * tail < 1, 1, np.nan)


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
        exists = exists * _of_lognormal(_tail(engine.priors[term.spread]))
    return exists


def of_noise(engine: Engine, population: pd.DataFrame) -> Floats:
    """Of what an observation adds to its group's terms."""
    if engine.model.likelihood.has_trials:
        return np.ones(2)
    return _of_all(population, ["sigma", *(n for n in engine.population if n.startswith("coef["))])


def of_shared(engine: Multilevel, population: pd.DataFrame, with_noise: bool) -> Floats:
    """Of what a formula's coefficients add to the linear predictor, and perhaps sigma."""
    return _of_all(population, engine.locations.coefficients + ["sigma"] * with_noise)


def of_new_level(
    engine: Multilevel, population: pd.DataFrame, factor: int, columns: Floats | None = None
) -> Floats:
    """Of what a new level adds to the linear predictor or, given rows of the factor's varying
    `columns`, of the exponential of that.

    A row z has the variance z'Σz ≤ (Σ |zⱼ| τⱼ)², so it acts at worst as one sd whose prior has the
    tail √(Σ zⱼ² tailⱼ²).
    """
    exists = np.ones(2)
    for block in (block for block in engine.scales.blocks if block.term == factor):
        exists = exists * _of_all(population, list(block.sds))
        if columns is not None:
            priors, z = [engine.priors[name] for name in block.sds], columns[:, block.columns]
            reach = np.abs(z @ block.uncentre if priors[0].centred else z).max(axis=0)
            tails = [far * _tail(prior) for far, prior in zip(reach, priors, strict=True) if far]
            exists = exists * _of_lognormal(math.hypot(*tails))
    return exists
