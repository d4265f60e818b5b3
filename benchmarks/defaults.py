"""Whether default settings give right answers where the simplest model would not.

Usage: python -m benchmarks.defaults equal|unmoved|few [--replicates N] [--models NAME ...]

equal    groups that do not differ, with overdispersed rows: how often one stands out
unmoved  rows with no extra variation: how often `dispersion: auto` moves an estimate by 0.1 sd
few      3 to 5 studies: the coverage of the intervals for the mean and for a new study
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.trust.cores import on_cores
from partialpool.engines.analytic.solution import solve
from tests.support.few_studies import covers
from tests.support.overdispersed import KEYS, counts, standing_out
from tests.support.real_data import engine_from


def _rng(*setting: object) -> np.random.Generator:
    return np.random.default_rng(list(repr(setting).encode()))


def equal(setting: tuple) -> dict:
    model, groups, rows, ratio, _ = setting
    found = standing_out(*counts(_rng(*setting), model, groups, rows, ratio))
    return {"model": model, "rows": rows, "ratio": ratio, "stands out": found > 0}


def unmoved(setting: tuple) -> dict:
    model, groups, rows, _ = setting
    table, keys = counts(_rng(*setting), model, groups, rows, 1, spread=0.3)
    engine, moved = engine_from(table, **keys), 0.0
    if engine.model.dispersed:
        engines = engine, engine_from(table, **keys, dispersion=False)
        auto, plain = (solve(each, 1, 0.02).tables.groups for each in engines)
        moved = ((auto["mean"] - plain["mean"]).abs() / plain["sd"]).max()
    return {
        "model": model,
        "rows": rows,
        "allowed for": engine.model.dispersed,
        "moved": moved > 0.1,
    }


def few(setting: tuple) -> dict:
    mean, new = covers(_rng(*setting), *setting[:2])
    return {"studies": setting[0], "tau": setting[1], "mean": mean, "new study": new}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["equal", "unmoved", "few"])
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--models", nargs="+", choices=KEYS, default=["poisson", "binomial"])
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    designs = asked.models, (12, 40), (2, 5, 50)
    work, settings, margins = {
        "equal": (equal, (*designs, (1, 1.5, 3, 10)), [["ratio", "rows"], ["model"]]),
        "unmoved": (unmoved, designs, [["rows"], ["model"]]),
        "few": (few, ((3, 4, 5), (0, 1, 2, 3)), [["studies", "tau"]]),
    }[asked.study]
    table = pd.DataFrame(on_cores(work, product(*settings, range(asked.replicates)), asked.cores))
    shares = list(table.select_dtypes(bool))
    for margin in margins:
        print(table.groupby(margin)[shares].mean().round(3).to_string(), end="\n\n")
    print(f"Of all {len(table):,} data sets:\n{table[shares].mean().round(4).to_string()}")


if __name__ == "__main__":
    main()
