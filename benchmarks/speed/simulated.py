"""Tables of any size for each model, with the config that reads them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from partialpool.arrays import Floats, Ints

Analysis = tuple[pd.DataFrame, dict[str, Any]]


def _sizes(count: int, mean: float, balanced: bool, rng: np.random.Generator) -> Ints:
    """Unbalanced sizes are lognormal: the largest of 1,000 is some 150 times the smallest."""
    spread = np.ones(count) if balanced else rng.lognormal(0, 0.8, count)
    return np.maximum(1, (mean * spread / spread.mean()).round()).astype(np.int64)


def _with_covariates(
    table: pd.DataFrame, count: int, rng: np.random.Generator
) -> tuple[list[str], Floats]:
    """Add them to the table. Returns their names and their summed effect."""
    values = rng.normal(size=(len(table), count)).round(3)
    names = [f"z{position}" for position in range(count)]
    table[names] = values
    return names, values @ rng.normal(0, 0.3, count)


def simulate(
    kind: str,
    groups: int,
    size: float,
    balanced: bool = False,
    covariates: int = 0,
    regions: int = 0,
    seed: int = 1,
) -> Analysis:
    """`size` is a group's mean rows, trials or exposure. `kind` is a model, or "meta-analysis"."""
    rng = np.random.default_rng([seed, groups])
    sizes = _sizes(groups, size, balanced, rng)
    by_row = kind in ("normal", "regression", "logistic")
    group = rng.permutation(np.arange(groups).repeat(sizes)) if by_row else np.arange(groups)
    table = pd.DataFrame(
        {"unit": pd.Categorical.from_codes(group, [f"g{j}" for j in range(groups)])}
    )
    keys: dict[str, Any] = {"model": kind, "group": "unit"}
    names, shift = _with_covariates(table, covariates, rng)
    if names:
        keys["covariates"] = names
    if regions:
        table["region"], keys["group"] = group % regions, ["region", "unit"]
        shift += rng.normal(0, 0.4, regions)[group % regions]
    effect = rng.normal(size=groups)[group]
    if kind == "binomial":
        rate = expit(-1.5 + shift)
        table["n"], table["y"] = sizes, rng.binomial(sizes, rng.beta(30 * rate, 30 * (1 - rate)))
        return table, keys | {"successes": "y", "trials": "n"}
    if kind == "poisson":
        table["n"] = (sizes * (1 if balanced else rng.uniform(0.5, 1.5, groups))).round(3)
        table["y"] = rng.poisson(table["n"] * rng.gamma(6, 0.2 / 6, groups) * np.exp(shift))
        return table, keys | {"events": "y", "exposure": "n"}
    if kind == "logistic":
        table["y"] = (rng.logistic(size=len(table)) < -1 + 0.5 * effect + shift).astype(int)
        return table, keys | {"successes": "y"}
    noise = rng.normal(size=len(table))
    if kind == "meta-analysis":
        table["se"] = (4 * (1 if balanced else rng.uniform(0.8, 1.2, groups)) / sizes**0.5).round(5)
        keys, noise = keys | {"model": "normal", "se": "se"}, noise * table["se"].to_numpy()
    if kind == "regression":
        table["x"], keys["varying"] = rng.normal(size=len(table)).round(3), ["x"]
        slope = -0.5 + 0.2 * effect + 0.67 * rng.normal(size=groups)[group]
        shift += slope * table["x"].to_numpy()
    table["y"] = (1 + effect + shift + noise).round(4)
    return table, keys | {"outcome": "y"}


def nested_measurements(rows: int, seed: int = 1) -> Analysis:
    """About 25 rows to a class, 20 classes to a school, and 20 schools to a region."""
    rng = np.random.default_rng([seed, rows])
    x, index = rng.normal(size=rows).round(3), rng.integers(rows // 25, size=rows)
    table = pd.DataFrame({"x": x, "region": index // 400, "school": index // 20, "class": index})
    y = 0.5 * x + rng.normal(size=rows)
    for name in ("region", "school", "class"):
        y += rng.normal(0, 0.4, rows // 25)[table[name]]
    return table.assign(y=y.round(4)), {"formula": "y ~ x + (1 | region/school/class)"}


def two_arms(studies: int, seed: int = 1) -> Analysis:
    """Trials of 20 to 200 subjects an arm, with a control risk near 5%."""
    rng = np.random.default_rng([seed, studies])
    n, control = rng.integers(20, 200, studies), rng.normal(-3, 0.6, studies)
    table = pd.DataFrame({"study": np.arange(studies), "n": n, "m": n + 5})
    table["a"] = rng.binomial(n, expit(control + rng.normal(-0.4, 0.3, studies)))
    table["c"] = rng.binomial(n + 5, expit(control))
    arms = {"treated": {"events": "a", "trials": "n"}, "control": {"events": "c", "trials": "m"}}
    return table, {"model": "normal", "group": "study", "measure": "log_odds_ratio", **arms}


def overdispersed(kind: str, groups: int, rows: int, seed: int = 1) -> Analysis:
    """Weekly counts in each group, which vary more than chance allows."""
    rng = np.random.default_rng([seed, groups])
    table = pd.DataFrame({"unit": np.arange(groups).repeat(rows)})
    table["n"], level = rng.integers(20, 200, len(table)), rng.normal(-2, 0.4, groups).repeat(rows)
    keys = {"model": kind, "group": "unit", "dispersion": True}
    if kind == "poisson":
        table["y"] = rng.poisson(table["n"] * rng.gamma(5, np.exp(level) / 5))
        return table, keys | {"events": "y", "exposure": "n"}
    table["y"] = rng.binomial(table["n"], rng.beta(30 * expit(level), 30 * expit(-level)))
    return table, keys | {"successes": "y", "trials": "n"}


def as_formula(analysis: Analysis) -> Analysis:
    """A logistic case, for the general engine."""
    table, keys = analysis
    terms = " + ".join([*keys["covariates"], "(1 | unit)"])
    return table, {"formula": f"y ~ {terms}", "family": "binomial"}
