"""Whole-command times of the workflow, on two cores with warm caches.

After `make peers`, and on a quiet machine: python -m benchmarks.workflow

The cases `first-make` and `case-mix` run only when named. `first-make` clones the last commit and
uses empty caches, so it includes every download.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import yaml

from benchmarks.speed import use_two_cores
from benchmarks.speed.cases import CASES, write_project
from benchmarks.speed.commands import bambi_command
from benchmarks.speed.measuring import PARTIALPOOL, run_command

ROOT = Path(__file__).parents[1]


def show(what: str, seconds: float, remark: str = "") -> None:
    print(f"{what:<58}{seconds:8.2f} s   {remark}", flush=True)


def afresh(command: list[str], folder: Path) -> float:
    for made in ("results", ".snakemake"):
        shutil.rmtree(folder / made, ignore_errors=True)
    return run_command(command, folder).seconds


def compile_programs(folder: Path) -> None:
    run_command([*PARTIALPOOL, "--until", "compile"], folder)


def small(folder: Path, options: argparse.Namespace) -> None:
    """The commands take turns, so that a change in the machine's load falls on all alike."""
    write_project(CASES["rat tumours"].make(), folder)
    report_only = [*PARTIALPOOL, "results/case/report.html"]
    commands = (report_only, PARTIALPOOL, bambi_command("rat tumours"))
    _warming, *runs = (
        [afresh(command, folder) for command in commands] for _ in range(1 + options.repeats)
    )
    *ours, bambi = map(median, zip(*runs, strict=True))
    show("rat tumours: Bambi's bare fit", bambi)
    for extent, seconds in zip(("alone", "and every other result"), ours, strict=True):
        show(f"rat tumours: file to report, {extent}", seconds, f"{seconds / bambi:.0%} of Bambi")


def examples(folder: Path, options: argparse.Namespace) -> None:
    run_command([PARTIALPOOL[0], "init"], folder)
    config = yaml.safe_load((path := folder / "config/config.yaml").read_text("utf-8"))
    config["analyses"] = {name: own for name, own in config["analyses"].items() if "model" in own}
    path.write_text(yaml.safe_dump(config), "utf-8")
    compile_programs(folder)
    repeats = range(options.repeats)
    show(
        "the four examples that have no formula",
        median(afresh(PARTIALPOOL, folder) for _ in repeats),
    )
    show("nothing to do", median(run_command(PARTIALPOOL, folder).seconds for _ in repeats))


def by(folder: Path, options: argparse.Namespace) -> None:
    """Binomial fits of 8 groups each."""
    count, rng = options.fits, np.random.default_rng(1)
    visits = rng.integers(50, 500, count * 8)
    rows = {
        "metric": np.repeat([f"metric {number}" for number in range(count)], 8),
        "variant": np.tile(list("ABCDEFGH"), count),
        "hits": rng.binomial(visits, rng.beta(5, 45, count * 8)),
        "visits": visits,
    }
    keys = {"model": "binomial", "group": "variant", "successes": "hits", "trials": "visits"}
    write_project((pd.DataFrame(rows), keys), folder / "alone")
    compile_programs(folder / "alone")
    write_project(
        (pd.DataFrame(rows), keys | {"by": "metric", "sampler": {"draws": options.draws}}), folder
    )
    answer = run_command([*PARTIALPOOL, "results/case/groups.csv"], folder).seconds
    verified = f"{pd.read_csv(folder / 'results/case/groups.csv')['metric'].nunique()} verified"
    show(f"{count} fits through `by`, to the verified groups.csv, each", answer / count, verified)
    rest = run_command(PARTIALPOOL, folder).seconds
    show("with their checks, draws and report, each", (answer + rest) / count)


def first_make(folder: Path, _: argparse.Namespace) -> None:
    run_command(["git", "clone", str(ROOT), "clone"], folder)
    names = ("PARTIALPOOL_CACHE", "RATTLER_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR")
    caches = [f"{name}={folder / name.lower()}" for name in names]
    taken = run_command(["env", "CMDSTAN=", *caches, "make"], folder / "clone").seconds
    show("first `make`, empty caches", taken)


def case_mix(folder: Path, _: argparse.Namespace) -> None:
    """100,000 patients in 200 hospitals of unequal size, with 6 numeric and 4 binary covariates."""
    rng = np.random.default_rng(1)
    hospital = rng.choice(200, 100_000, p=rng.dirichlet(np.full(200, 2)))
    mix = rng.normal(size=(100_000, 10)) + rng.normal(0, 0.3, (200, 10))[hospital]
    mix[:, 6:] = mix[:, 6:] > 0.8
    logit = -2.5 + rng.normal(0, 0.3, 200)[hospital] + mix @ rng.normal(0, 0.3, 10)
    rows = pd.DataFrame(mix.round(3)).add_prefix("x")
    keys = {"model": "logistic", "group": "hospital", "successes": "died", "better": "lower"}
    died = (rng.logistic(size=100_000) < logit).astype(int)
    table = rows.assign(hospital=hospital, died=died)
    write_project((table, keys | {"covariates": list(rows)}), folder)
    compile_programs(folder)
    show("100,000 patients, from file to verified report", afresh(PARTIALPOOL, folder))


USUAL = {"small": small, "examples": examples, "by": by}
MEASURES = USUAL | {"first-make": first_make, "case-mix": case_mix}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(USUAL), help=", ".join(MEASURES))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--draws", type=int, help="for each chain of the `by` fits")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(MEASURES):
        sys.exit(f"There is no case {unknown.pop()}.")
    use_two_cores()
    for case in options.cases:
        with tempfile.TemporaryDirectory() as scratch:
            MEASURES[case](Path(scratch), options)
