"""The smallest bias, in posterior sds, that a default run detects nine times in ten.

Usage: python -m benchmarks.trust.detectable_bias [--runs 20] [--cores 2]

Each run shifts rows of its analytic tables, in a random direction, and finds by bisection the least
shift that fails verification. The table gives the 90th percentile over runs.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.trust.cores import on_cores
from partialpool.results import QUANTILE_COLUMNS
from partialpool.verify.agreement import verify
from tests.support.fitting import fit, simulated

SIZES = (8, 100, 2000)
_TARGETS = ("mu", "tau", "every group", "one group")


def least_biases(seed: int, groups: int) -> list[float]:
    engine = simulated("normal", (groups,), 5, {"mu": 0, "tau": 1}, seed, known_sd=2)
    found, rng = fit(engine, seed), np.random.default_rng(seed)
    tables = found.solution.tables

    def passes(name: str, rows: list[int], bias: float) -> bool:
        table = getattr(tables, name).copy()
        table.loc[rows, ["mean", *QUANTILE_COLUMNS]] += bias * table.loc[rows, ["sd"]].to_numpy()
        solution = replace(found.solution, tables=replace(tables, **{name: table}))
        return verify(engine, found.sample, solution).passed

    def least(name: str, rows: list[int]) -> float:
        low, high, sign = 0.0, 0.16, rng.choice([-1, 1])
        while passes(name, rows, sign * high):
            low, high = high, 2 * high
        for _ in range(5):
            middle = (low + high) / 2
            low, high = (middle, high) if passes(name, rows, sign * middle) else (low, middle)
        return high

    population = [least("population", [row]) for row in (0, 1)]
    return [
        *population,
        least("groups", list(range(groups))),
        least("groups", [rng.integers(groups)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    print(f"| Groups | {' | '.join(_TARGETS)} |\n|---|---|---|---|---|")
    for groups in SIZES:
        runs = list(on_cores(partial(least_biases, groups=groups), range(asked.runs), asked.cores))
        cells = " | ".join(f"{value:.3f}" for value in np.quantile(runs, 0.9, axis=0))
        print(f"| {groups:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
