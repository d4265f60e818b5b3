"""How often the interval for `overall` misses the true effect, in meta-analyses of counts.

    .venv/bin/python -m benchmarks.two_arms [--sets 200] [--likelihood normal] [--verify 0]

Each data set has its own random setting: see tests/support/two_arms.py. Intervals come from the
analytic route, under the default priors. `--verify` fits that many further data sets by both
routes, some with a moderator and with several comparisons to a study.
"""

import argparse
import time

import numpy as np
import pandas as pd

from tests.support.fitting import fit
from tests.support.two_arms import (
    MEASURES,
    arms_engine,
    overall_interval,
    random_setting,
    simulated_counts,
)

BANDS = {
    "risk": [0, 0.004, 0.035, 0.3],
    "allocation": [0, 1, 2, 3, 4],
    "studies": [0, 25, 60, 150],
    "events": [0, 10, 100, 1000, np.inf],
}


def data_set(measure: str, has_effect: bool, seed: int) -> tuple:
    """With no event at all there is no analysis of a ratio, so such counts are drawn again."""
    rng = np.random.default_rng([seed, MEASURES.index(measure), has_effect])
    setting = random_setting(measure, has_effect, rng)
    while not (table := simulated_counts(setting, rng))[["a", "c"]].any(axis=None):
        pass
    return setting, table, rng


def one_interval(measure: str, has_effect: bool, seed: int, likelihood: str) -> dict:
    setting, table, _ = data_set(measure, has_effect, seed)
    low, _, high = overall_interval(arms_engine(table, measure, likelihood=likelihood))
    found = {"has_effect": has_effect, "events": table["a"].sum() + table["c"].sum()}
    return vars(setting) | found | {"missed": not low <= setting.mu <= high}


def shares(results: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    missed = results.groupby([by, "has_effect"], observed=True)["missed"]
    return missed.agg(lambda m: f"{m.mean():.1%} of {len(m)}").unstack()


def verify(seed: int) -> bool:
    measure = MEASURES[seed % 3]
    _, table, rng = data_set(measure, bool(seed % 2), 1_000_000 + seed)
    keys = {"covariates": "dose"} if rng.random() < 0.4 else {}
    table["dose"] = rng.uniform(10, 50, len(table))
    if rng.random() < 0.3:
        table["study"] = rng.integers(len(table) // 2, size=len(table))
    verdict = fit(arms_engine(table, measure, **keys), seed).verdict
    if verdict.reasons:
        print(f"seed {seed}, {measure}: {' '.join(verdict.reasons)}")
    return not verdict.reasons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="for each measure and kind of truth")
    parser.add_argument("--likelihood", choices=["exact", "normal"], default="exact")
    parser.add_argument("--verify", type=int, default=0)
    asked = parser.parse_args()
    if asked.sets:
        results = pd.DataFrame(
            one_interval(measure, has_effect, seed, asked.likelihood)
            for measure in MEASURES
            for has_effect in (False, True)
            for seed in range(asked.sets)
        )
        print("Intervals that miss the truth", shares(results, results["measure"]), sep="\n")
        for name, edges in BANDS.items():
            print(shares(results, pd.cut(results[name], edges)))
    if asked.verify:
        print(f"Verified: {sum(map(verify, range(asked.verify)))} of {asked.verify}")
    print(f"{time.process_time():.0f} CPU seconds, Stan's aside")


if __name__ == "__main__":
    main()
