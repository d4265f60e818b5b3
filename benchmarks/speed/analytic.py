"""The analytic route alone, from the rows to the groups' quantiles."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers import CORES
from benchmarks.speed.cases import CASES, Case, read_case, simulated, write_project
from partialpool import engines
from partialpool.engines.analytic.solution import solve

_SHARED = ("regression 1,000 × 20, balanced", "logistic 1,000 × 20", "cbpp", "Mmmec")
SOLVED = {
    "meta-analysis 1,000": simulated("meta-analysis", 1000, 20),
    "normal 1,000 × 20": simulated("normal", 1000, 20),
    "binomial 1,000": simulated("binomial", 1000, 200),
    "Poisson 1,000": simulated("poisson", 1000, 50),
    "binomial 20 × 50": simulated("binomial", 1000, 100, regions=20),
    "Poisson 20 × 50": simulated("poisson", 1000, 50, regions=20),
} | {name: CASES[name] for name in _SHARED}


def _as_formula(name: str, formula: str, **keys: Any) -> None:
    """The same model and rows, for the general engine."""
    keys |= {"formula": formula, "family": "binomial"}
    SOLVED[f"{name}, as a formula"] = Case(lambda: (SOLVED[name].make()[0], keys))


_as_formula("logistic 1,000 × 20", "y ~ z0 + z1 + z2 + (1 | unit)")
_as_formula("binomial 20 × 50", "y ~ (1 | region)", trials="n", dispersion=True)


def measure(name: str, folder: Path, options: Any) -> Iterator[dict[str, Any]]:
    data, spec = read_case(write_project(SOLVED[name].make(), folder))
    for seed in range(1, 1 + options.repeats):
        started = time.perf_counter()
        engine = engines.build(data, spec)
        solve(engine, seed, cores=CORES)
        seconds = time.perf_counter() - started
        yield {"case": name, "coordinates": len(engine.coordinates), "seconds": seconds}
