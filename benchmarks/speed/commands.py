"""Whole commands, from a CSV file to a table of groups, each tool on its own defaults."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import CORES, sides
from benchmarks.speed.cases import CASES, read_case, write_project
from benchmarks.speed.measuring import PARTIALPOOL, WATCHED_GROUPS, least_ess, run_command
from partialpool import engines
from partialpool.arrays import evenly_spaced

# By case: Bambi's response and family, rstanarm's, and the terms that they share.
FORMULAS = {
    "rat tumours": (
        ("p(tumours, rats)", "binomial"),
        ("cbind(tumours, rats - tumours)", "binomial"),
        "1 + (1 | experiment)",
    ),
    "sleepstudy": (("Reaction", "gaussian"), ("Reaction", "gaussian"), "Days + (Days | Subject)"),
    "regression 75 × 5, balanced": (("y", "gaussian"), ("y", "gaussian"), "x + (x | unit)"),
    "regression 1,000 × 20, balanced": (("y", "gaussian"), ("y", "gaussian"), "x + (x | unit)"),
}

_RSTANARM = f"""
given <- commandArgs(TRUE)
fit <- rstanarm::stan_glmer(as.formula(given[1]), read.csv("data.csv"), given[2], cores = {CORES})
draws <- as.array(fit)
write.csv(t(apply(draws, 3, quantile, c(0.025, 0.5, 0.975))), "groups.csv")
write(rev(dim(draws)), "shape.txt")
writeBin(as.vector(draws), "draws.bin")
"""


def _peer_ess(folder: Path) -> float:
    """Of the first and last parameters, where the population's lie, and a spread of the rest."""
    draws = np.fromfile(folder / "draws.bin").reshape(np.loadtxt(folder / "shape.txt").astype(int))
    return least_ess(draws[:5], draws[-5:], draws[evenly_spaced(len(draws), WATCHED_GROUPS)])


def bambi_command(name: str) -> list[str]:
    (response, family), _, terms = FORMULAS[name]
    script = str(Path(__file__).with_name("bambi_fit.py"))
    return [sys.executable, script, f"{response} ~ {terms}", family]


def measure(name: str, folder: Path, options: Any) -> Iterator[dict[str, Any]]:
    config = write_project(CASES[name].make(), folder)
    _, (rstanarm, r_family), terms = FORMULAS[name]
    commands = {
        "partialpool": [*PARTIALPOOL, "results/case/stan/groups.csv"],
        "Bambi": bambi_command(name),
    }
    if rscript := shutil.which("Rscript"):
        commands["rstanarm"] = [rscript, "-e", _RSTANARM, f"{rstanarm} ~ {terms}", r_family]
    # The workflow's seed is 1 too, so these are the chains that the command draws.
    own = sides.ours(engines.build(*read_case(config)))(0, 1, np.inf)
    limit = 2 * options.limit
    for side, command in commands.items():
        about = {"case": name, "side": side, "limit": limit}
        try:
            # The first run fills the caches. rstanarm comes compiled, and has none.
            for repeat in range(side == "rstanarm", 1 + options.repeats):
                for made in ("results", ".snakemake"):
                    shutil.rmtree(folder / made, ignore_errors=True)
                usage = run_command(command, folder, limit)
                is_ours = side == "partialpool"
                ess = least_ess(own.population, own.groups) if is_ours else _peer_ess(folder)
                if repeat:
                    yield about | vars(usage) | {"ess": ess}
        except TimeoutError:
            yield about | {"seconds": np.nan}
