"""Yes/no outcomes with two rows a group and a large spread, where Laplace's approximation fails.

Usage, with lme4 in the Rscript on the PATH: python -m benchmarks.pairs [--replicates 200]

Prints how often the analytic route's intervals cover the true tau, and the bias of its posterior
median and of glmer's default estimate.
"""

import argparse
import subprocess
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.trust.cores import on_cores
from partialpool.engines.analytic.solution import solve
from tests.support.formulas import formula_engine

FORMULA = "y ~ x + (1 | pair)"
_GLMER = f"""
rows <- read.csv(file("stdin"))
for (own in split(rows, rows$replicate))
  cat(attr(lme4::VarCorr(lme4::glmer({FORMULA}, own, binomial))$pair, "stddev"), "")
"""


def simulate(replicate: int, groups: int, tau: float) -> pd.DataFrame:
    rng = np.random.default_rng([replicate, groups])
    pair, x = np.arange(groups).repeat(2), rng.normal(size=2 * groups)
    y = rng.logistic(size=len(x)) < -0.5 + 0.5 * x + rng.normal(0, tau, groups)[pair]
    return pd.DataFrame({"replicate": replicate, "pair": pair, "x": x, "y": y.astype(int)})


def quantiles_of_tau(table: pd.DataFrame) -> pd.Series:
    engine = formula_engine(table, formula=FORMULA, family="binomial")
    population = solve(engine, 1, wanted=0.04).tables.population
    return population.set_index("parameter").loc["tau[intercept|pair]"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--groups", type=int, default=300)
    parser.add_argument("--tau", type=float, default=2.0)
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    tau, count = asked.tau, asked.replicates
    tables = list(map(partial(simulate, groups=asked.groups, tau=tau), range(count)))
    ours = pd.DataFrame(on_cores(quantiles_of_tau, tables, asked.cores))
    rows = pd.concat(tables).to_csv(index=False)
    glmer = subprocess.check_output(["Rscript", "-e", _GLMER], input=rows, text=True).split()
    for low, high, nominal in (("q2.5", "q97.5", 0.95), ("q25", "q75", 0.5)):
        covered = ((ours[low] <= tau) & (tau <= ours[high])).mean()
        error = np.sqrt(nominal * (1 - nominal) / count)
        print(f"{nominal:.0%} intervals cover {covered:.1%} ± {error:.1%}")
    for name, found in (
        ("posterior median", ours["q50"]),
        ("glmer", pd.Series(glmer, dtype=float)),
    ):
        print(f"{name}: bias {found.mean() - tau:+.2f} ± {found.sem():.2f}")


if __name__ == "__main__":
    main()
