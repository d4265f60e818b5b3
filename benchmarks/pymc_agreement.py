"""The analytic route against long PyMC runs of the same models and default priors.

Usage, after `make peers`: python -m benchmarks.pymc_agreement [--draws 2500] [--centred] NAME...

A name is one of tests/support/formulas.py or, with `--keys`, of tests/support/real_data.py. PyMC
samples every effect, on the raw rows. The median, mean and sd of each parameter and of each
effect are compared, in standard errors of the two together.
"""

import argparse
import sys
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from benchmarks.peers.client import pymc_sampler
from benchmarks.speed.quantities import Quantities
from partialpool.engines.analytic.solution import solve
from tests.support.formulas import formula_engine, keys_of, table_of
from tests.support.real_data import real_engine

_FALSE_ALARM_RATE = 0.001  # for one data set
_STABLE_KURTOSIS = 20


def agrees(name: str, asked: Any) -> bool:
    engine = real_engine(name) if asked.keys else formula_engine(table_of(name), **keys_of(name))
    solution, quantities = solve(engine, 1), Quantities(engine)
    with pymc_sampler(engine, quantities.places) as sample:
        found = sample(
            asked.centred,
            draws=asked.draws,
            tune=1000,
            seed=1,
            target_accept=asked.accept,
            adaptation="low_rank" if asked.low_rank else "diag",
        )
    draws, table = quantities.published(found.values), quantities.summaries(solution)
    mean, sd, median = table[["mean", "sd", "q50"]].to_numpy().T[..., None, None]
    standard = ((draws - mean) / sd)[table["kurtosis"] < _STABLE_KURTOSIS]
    error, scores = solution.accuracy.error, []
    for values, wanted, own in (
        ((draws < median) * 1.0, 0.5, max(solution.accuracy.cdf_error, 0.4 * error)),
        (standard, 0, error),
        (standard**2, 1, 2 * error),
    ):
        variance = values.var(axis=(1, 2)) / array_stats.ess(values, method="mean")
        scores.extend((values.mean(axis=(1, 2)) - wanted) / np.sqrt(variance + own**2))
    worst, limit = np.abs(scores).max(), -ndtri(_FALSE_ALARM_RATE / len(scores) / 2)
    print(
        f"{name}: the largest of {len(scores):,} differences is {worst:.1f} standard errors (limit "
        f"{limit:.1f}). PyMC had {found.divergences} divergences, and an effective sample of at "
        f"least {array_stats.ess(draws, method='bulk').min():,.0f}.",
        flush=True,
    )
    return bool(worst <= limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--draws", type=int, default=2500, help="for each of four chains")
    parser.add_argument("--accept", type=float, default=0.9, help="PyMC's target_accept")
    for flag in ("--keys", "--centred", "--low-rank"):
        parser.add_argument(flag, action="store_true")
    asked = parser.parse_args()
    agreed = [agrees(name, asked) for name in asked.names]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
