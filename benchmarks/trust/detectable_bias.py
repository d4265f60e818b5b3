"""The smallest bias, in posterior sds, that a default run detects nine times in ten.

Usage: python -m benchmarks.trust.detectable_bias [--by] [--groups 8 100] [--runs 20] [--cores 2]

Each run shifts rows of its analytic tables, in a random direction, and finds by bisection the least
shift that fails verification. The table gives the 90th percentile over runs. With `--by`, each run
has the draws of one value of `by`.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.trust.cores import on_cores
from partialpool.engines.analytic.solution import solve
from partialpool.results import Solution
from partialpool.verify.agreement import verify
from partialpool.verify.second_opinion import LONGER, doubts, settle
from tests.support.fitting import resampler, sampled, simulated
from tests.support.planted_bugs import shifted

SIZES = (8, 100, 2000)
_TARGETS = ("mu", "tau", "every group", "one group")


def least_biases(seed: int, groups: int, is_one_of_many: bool) -> list[float]:
    engine = simulated("normal", (groups,), 5, {"mu": 0, "tau": 1}, seed, known_sd=2)
    first, solution = sampled(engine, seed, is_one_of_many=is_one_of_many), solve(engine, seed)
    longer, rng = resampler(engine, seed)(first, LONGER), np.random.default_rng(seed)

    def passes_at_once(biased: Solution) -> bool:
        verdict = verify(engine, first, biased)
        return verdict.passed and not doubts(verdict)

    def least(name: str, rows: list[int]) -> float:
        low, high, sign = 0.0, 0.16, rng.choice([-1, 1])
        biased = partial(shifted, solution, name, rows)
        while passes_at_once(biased(sign * high)):
            low, high = high, 2 * high
        for _ in range(5):
            middle = (low + high) / 2
            low, high = (middle, high) if passes_at_once(biased(sign * middle)) else (low, middle)
        while settle(engine, first, biased(sign * high), lambda *_: longer)[1].passed:
            high += 0.005
        return high

    population = [least("population", [row]) for row in (0, 1)]
    return [
        *population,
        least("groups", list(range(groups))),
        least("groups", [rng.integers(groups)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--by", action="store_true")
    parser.add_argument("--groups", type=int, nargs="+", default=SIZES)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    print(f"| Groups | {' | '.join(_TARGETS)} |\n|---|---|---|---|---|")
    for groups in asked.groups:
        one_run = partial(least_biases, groups=groups, is_one_of_many=asked.by)
        runs = list(on_cores(one_run, range(asked.runs), asked.cores))
        cells = " | ".join(f"{value:.3f}" for value in np.quantile(runs, 0.9, axis=0))
        print(f"| {groups:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
