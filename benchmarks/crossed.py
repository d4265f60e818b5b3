"""Yes/no answers of people to items, with as many crossed effects as a formula may have.

Usage: python -m benchmarks.crossed [--people 1200] [--items 1000] [--answers 12]
"""

import argparse
import time

import numpy as np
import pandas as pd

from partialpool.config.limits import MAX_CROSSED_LATENT
from tests.support.formula_fits import fit_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1200)
    parser.add_argument("--items", type=int, default=MAX_CROSSED_LATENT)
    parser.add_argument("--answers", type=int, default=12, help="of each person")
    asked, rng = parser.parse_args(), np.random.default_rng(1)
    person = np.arange(asked.people).repeat(asked.answers)
    item, x = rng.permutation(len(person)) % asked.items, rng.normal(size=len(person))
    linear = (
        0.5 * x + rng.normal(0, 1, asked.people)[person] + rng.normal(0, 0.7, asked.items)[item]
    )
    y = rng.logistic(size=len(x)) < linear
    table, started = pd.DataFrame({"person": person, "item": item, "x": x, "y": y}), time.time()
    record = fit_table(table, formula="y ~ x + (1 | person) + (1 | item)", family="binomial").record
    print(f"Verified in {time.time() - started:.0f} s on one core. True sds: 1 and 0.7.")
    print(record.solution.accuracy, *record.verdict.notes, sep="\n")
    print(record.solution.tables.population.round(3).to_string())


if __name__ == "__main__":
    main()
