"""How often honest tables are stopped for totals or missing-value codes, and planted ones caught.

    .venv/bin/python benchmarks/false_stops.py [--tables 1000] [--seed 1]

Group sizes are lognormal or Pareto, so that one group often outweighs all the rest, and
measurements have heavy tails. Some tables are sorted by size, and some have missing cells.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from partialpool.data import read_datasets
from partialpool.errors import UserError

Analysis = tuple[pd.DataFrame, dict[str, Any]]
BINOMIAL = {"model": "binomial", "successes": "y", "trials": "n"}


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def skewed(rng: np.random.Generator, count: int) -> np.ndarray:
    if rng.random() < 0.5:
        return rng.lognormal(0, rng.uniform(0.3, 2), count)
    return np.minimum(1 + rng.pareto(rng.uniform(0.8, 2), count), 1e5)


def layout(rng: np.random.Generator, rows_each: int) -> pd.DataFrame:
    groups = int(log_uniform(rng, 4, 150))
    group = np.repeat(np.arange(groups), rows_each)
    size = log_uniform(rng, 5, 3000) * skewed(rng, groups)[group]
    size *= rng.lognormal(0, 0.5 * (rows_each > 1), len(group))
    effect = rng.uniform(0, 0.5) * np.clip(rng.standard_t(3, groups), -8, 8)[group]
    labels = [f"unit {number}" for number in group]
    return pd.DataFrame({"g": labels, "n": np.ceil(size), "effect": effect})


def proportions(rng: np.random.Generator, rows_each: int) -> Analysis:
    table = layout(rng, rows_each)
    risk = 1 / (1 + np.exp(-rng.uniform(-5, 2) - table["effect"]))
    return table.assign(y=rng.binomial(table["n"].astype(int), risk)), BINOMIAL


def rates(rng: np.random.Generator, rows_each: int) -> Analysis:
    table, keys = layout(rng, rows_each), {"model": "poisson", "events": "y"}
    table["y"] = rng.poisson(table["n"] * log_uniform(rng, 0.003, 1) * np.exp(table["effect"]))
    if rng.random() < 0.5:
        table["n"] = (table["n"] * rng.uniform(0.5, 1, len(table))).round(2)
    return table, keys | ({"exposure": "n"} if rng.random() < 0.75 else {})


def measurements(rng: np.random.Generator, rows_each: int) -> Analysis:
    table = layout(rng, rows_each + 1)
    for name in "xy":
        noise = skewed(rng, len(table)) if rng.random() < 0.5 else rng.standard_t(2, len(table))
        values = log_uniform(rng, 1, 300) * (noise + rng.choice([0, 3]))
        table[name] = values.round(rng.choice([0, 0, 1]))
    return table, {"model": "normal", "outcome": "y", "covariates": ["x"]}


def honest(rng: np.random.Generator) -> Analysis:
    make = (proportions, rates, measurements)[rng.integers(3)]
    table, keys = make(rng, int(rng.choice([1, 1, 1, 2, 3, 5])))
    if rng.random() < 0.3:
        table = table.sort_values("n", ascending=rng.random() < 0.5)
    if rng.random() < 0.3:
        table["y"] = table["y"].mask(rng.random(len(table)) < 0.1)
    return table, keys


def with_total(rng: np.random.Generator, suppressed: int = 0) -> Analysis:
    """Its label gives nothing away. The smallest groups are the ones suppressed."""
    table, keys = proportions(rng, 1)
    total = pd.DataFrame({"g": ["Ruritania"], "y": table["y"].sum(), "n": table["n"].sum()})
    table.loc[table["n"].nsmallest(suppressed).index, ["y", "n"]] = np.nan
    return pd.concat([table, total]), keys


def with_subtotals(rng: np.random.Generator) -> Analysis:
    table, keys = proportions(rng, int(rng.integers(2, 5)))
    totals = table.groupby("g", as_index=False)[["y", "n"]].sum()
    return pd.concat([totals, table]).sort_values("g", kind="stable"), keys


def with_codes(rng: np.random.Generator) -> Analysis:
    table, keys = measurements(rng, 3)
    table["x"] = rng.normal(50, 15, len(table)).round()
    table.loc[rng.choice(len(table), 2), "x"] = rng.choice([-999, -99, 999, 9999])
    return table, keys


def stop(table: pd.DataFrame, keys: dict[str, Any]) -> str | None:
    found = read_datasets({"group": "g", **keys}, table)[()]
    cures = ("total_row", "not_missing") if isinstance(found, UserError) else ()
    return next((cure for cure in cures if cure in str(found)), None)


KINDS: dict[str, Callable[[np.random.Generator], Analysis]] = {
    "honest": honest,
    "a total": with_total,
    "a total, with one group suppressed": lambda rng: with_total(rng, 1),
    "subtotals": with_subtotals,
    "a code among ages": with_codes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=KINDS)
    options = parser.parse_args()
    for kind in [options.only] if options.only else KINDS:
        rng = np.random.default_rng(options.seed)
        stops = Counter(stop(*KINDS[kind](rng)) for _ in range(options.tables))
        print(
            f"{kind}: of {options.tables:,} tables, {stops['total_row']} stopped for totals "
            f"and {stops['not_missing']} for codes"
        )


if __name__ == "__main__":
    main()
