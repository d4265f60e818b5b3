"""Whole-command times of the workflow.

    .venv/bin/python benchmarks/workflow.py [first-make] [examples] [by] [case-mix] [--fits 50 200]

Run it on a quiet machine. `first-make` clones the last commit and uses empty caches, so it includes
every download.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
PARTIALPOOL = [sys.executable, "-c", "from partialpool.launcher import main; main()"]
RUN = [*PARTIALPOOL, "run", "--cores=2"]
BY_CONFIG = """
analyses:
  metrics:
    model: binomial
    data: metrics.csv
    by: metric
    group: variant
    successes: hits
    trials: visits
"""


def seconds(command: list[str], folder: Path, **variables: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def show(what: str, value: float, target: str = "") -> None:
    print(f"{what:<52}{value:8.2f} s   {target}", flush=True)


def new_project(scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    seconds([*PARTIALPOOL, "init"], folder)
    return folder


def first_make(scratch: Path, _: argparse.Namespace) -> None:
    seconds(["git", "clone", str(ROOT), "clone"], scratch)
    names = ("PARTIALPOOL_CACHE", "RATTLER_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR")
    caches = {name: str(scratch / name.lower()) for name in names}
    taken = seconds(["make"], scratch / "clone", CMDSTAN="", **caches)
    show("first `make`, empty caches", taken, "target 180 s")


def examples(scratch: Path, options: argparse.Namespace) -> None:
    seconds([*RUN, "--until", "compile"], new_project(scratch))
    folders = [new_project(scratch) for _ in range(options.repeats)]
    times = [seconds(RUN, folder) for folder in folders]
    show("all examples, new folder, warm cache", statistics.median(times), "target 45 s")
    times = [seconds(RUN, folder) for folder in folders]
    show("nothing to do", statistics.median(times), "target 2 s")
    command = [*RUN, "results/rat_tumours/groups.csv"]
    times = [seconds(command, new_project(scratch)) for _ in range(options.repeats)]
    show("rat tumours, from CSV to the verified groups.csv", statistics.median(times))


def by(scratch: Path, options: argparse.Namespace) -> None:
    """Binomial fits of 8 groups each, from the file to the verified groups.csv."""
    seconds([*RUN, "results/rat_tumours/stan/groups.csv"], new_project(scratch))
    for count in options.fits:
        folder = new_project(scratch)
        rng = np.random.default_rng(count)
        visits = rng.integers(50, 500, count * 8)
        rows = {
            "metric": np.repeat([f"metric {number}" for number in range(count)], 8),
            "variant": np.tile(list("ABCDEFGH"), count),
            "hits": rng.binomial(visits, rng.beta(5, 45, count * 8)),
            "visits": visits,
        }
        pd.DataFrame(rows).to_csv(folder / "metrics.csv", index=False)
        (folder / "config/config.yaml").write_text(BY_CONFIG)
        taken = seconds([*RUN, "results/metrics/groups.csv"], folder)
        show(f"{count} fits through `by`, each", taken / count, "target 0.5 s, and level")


def case_mix(scratch: Path, _: argparse.Namespace) -> None:
    """100,000 patients in 200 hospitals of unequal size, with 6 numeric and 4 binary covariates."""
    folder, rng = new_project(scratch), np.random.default_rng(1)
    hospital = rng.choice(200, 100_000, p=rng.dirichlet(np.full(200, 2)))
    mix = rng.normal(size=(100_000, 10)) + rng.normal(0, 0.3, (200, 10))[hospital]
    mix[:, 6:] = mix[:, 6:] > 0.8
    logit = -2.5 + rng.normal(0, 0.3, 200)[hospital] + mix @ rng.normal(0, 0.3, 10)
    rows = pd.DataFrame(mix.round(3)).add_prefix("x")
    analysis = {"model": "logistic", "data": "patients.csv", "group": "hospital"}
    analysis |= {"successes": "died", "better": "lower"}
    config = {"analyses": {"hospitals": analysis | {"covariates": list(rows)}}}
    died = (rng.logistic(size=100_000) < logit).astype(int)
    rows.assign(hospital=hospital, died=died).to_csv(folder / "patients.csv", index=False)
    (folder / "config/config.yaml").write_text(json.dumps(config))
    seconds([*RUN, "--until", "compile"], folder)
    show("100,000 patients, from file to verified report", seconds(RUN, folder), "target 180 s")


CASES = {"first-make": first_make, "examples": examples, "by": by, "case-mix": case_mix}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Whole-command times of the workflow.")
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--fits", type=int, nargs="+", default=[50, 200, 400])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            CASES[case](Path(scratch), options)
