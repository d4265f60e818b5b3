"""A nested and crossed design, with outcomes that suit a formula or break an assumption."""

import numpy as np
import pandas as pd
from scipy.special import expit

from partialpool.checks.criticism import criticise
from partialpool.engines.analytic.solution import solve
from partialpool.engines.multilevel.solution import posterior_draws
from tests.support.formulas import formula_engine


def pupils(rng: np.random.Generator, schools: int = 20, each: int = 15) -> pd.DataFrame:
    """Three rooms to a school, and eight raters. Columns ending in `_u` hold a level's effect."""
    count = schools * each
    levels = {"school": np.arange(count) // each, "room": np.arange(count) // (each // 3)}
    levels["rater"] = rng.integers(8, size=count)
    table = pd.DataFrame({name: [f"{name[:2]}{k}" for k in own] for name, own in levels.items()})
    for name, own in levels.items():
        table[f"{name}_u"], table[f"{name}_slope"] = rng.normal(size=(2, own.max() + 1))[:, own]
    return table.assign(x=rng.normal(size=count), arm=rng.choice(["a", "b"], count))


def outcomes(family: str, linear: pd.Series, rng: np.random.Generator) -> np.ndarray:
    noise, mean = rng.normal(size=len(linear)), np.exp(1 + linear)
    return {
        "gaussian": linear + noise,
        "lognormal": np.exp(linear + noise),
        "gamma": rng.gamma(4, mean / 4),
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.poisson(rng.gamma(3, mean / 3)),
        "binomial": (rng.random(len(linear)) < expit(linear)) * 1,
        "ordinal": 1 + np.digitize(linear + rng.logistic(size=len(linear)), [-1.5, 0, 1.5]),
    }[family]


def posterior(table: pd.DataFrame, seed: int = 1, **keys):
    """The engine, and draws from the analytic route."""
    engine, rng = formula_engine(table, **keys), np.random.default_rng(seed)
    if engine.model.formula:
        return engine, posterior_draws(engine, 1000, rng, 0.05)
    return engine, engine.draw_state(solve(engine, seed).draws[:1000], rng)


def cautions(table: pd.DataFrame, **keys) -> list[tuple[str, str]]:
    found = criticise(*posterior(table, **keys), 1).sentences
    return [(finding.topic, finding.text) for finding in found if finding.flagged]
