"""Whole commands, from a CSV file to a table of groups, each tool on its own defaults."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import CORES, ROOT, peers_python
from benchmarks.speed import sides
from benchmarks.speed.cases import CASES, read_case, write_project
from benchmarks.speed.measuring import PARTIALPOOL, WATCHED_GROUPS, least_ess, run_command
from benchmarks.speed.quantities import Quantities
from partialpool import engines
from partialpool.arrays import evenly_spaced

_COVARIATES = " + ".join(f"z{position}" for position in range(10))
_GAUSSIAN = (("y", "gaussian"), ("y", "gaussian"))
# By case: Bambi's response and family, R's, and the terms that they share.
FORMULAS = {
    "rat tumours": (
        ("p(tumours, rats)", "binomial"),
        ("cbind(tumours, rats - tumours)", "binomial"),
        "1 + (1 | experiment)",
    ),
    "sleepstudy": (("Reaction", "gaussian"), ("Reaction", "gaussian"), "Days + (Days | Subject)"),
    "regression 1,000 × 20, balanced": (*_GAUSSIAN, "x + (x | unit)"),
    "logistic 200 × 500, a formula": (
        ("y", "bernoulli"),
        ("y", "binomial"),
        f"{_COVARIATES} + (1 | unit)",
    ),
    "InstEval, a formula": (*_GAUSSIAN, "service + (1 | s) + (1 | d) + (1 | dept)"),
    "VerbAgg, a formula": (
        ("r2['Y']", "bernoulli"),
        ("factor(r2)", "binomial"),
        "Anger + Gender + btype + situ + (1 | id) + (1 | item)",
    ),
    "guImmun, a formula": (
        ("immun['Y']", "bernoulli"),
        ("factor(immun)", "binomial"),
        "kid2p + rural + pcInd81 + (1 | comm) + (1 | mom)",
    ),
}

_LME4 = """
given <- commandArgs(TRUE)
model <- as.formula(given[1])
rows <- read.csv("data.csv")
fit <- if (given[2] == "gaussian") lme4::lmer(model, rows) else lme4::glmer(model, rows, given[2])
write.csv(as.data.frame(lme4::ranef(fit)), "groups.csv")
"""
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
    return [
        peers_python(),
        str(ROOT / "benchmarks/peers/bambi_fit.py"),
        f"{response} ~ {terms}",
        family,
    ]


def _r_commands(name: str) -> dict[str, list[str]]:
    """For the packages that the Rscript on the PATH has."""
    _, (response, family), terms = FORMULAS[name]
    rscript, scripts = shutil.which("Rscript"), {"lme4": _LME4, "rstanarm": _RSTANARM}
    return {
        package: [rscript, "-e", script, f"{response} ~ {terms}", family]
        for package, script in scripts.items()
        if rscript
        and not subprocess.run(
            [rscript, "-e", f"library({package})"], capture_output=True
        ).returncode
    }


def measure(name: str, folder: Path, options: Any) -> Iterator[dict[str, Any]]:
    config, limit = write_project(CASES[name].make(), folder), 10 * options.limit
    ours = [*PARTIALPOOL, "results/case/groups.csv"]
    commands = {"partialpool": ours, "Bambi": bambi_command(name)} | _r_commands(name)
    # The workflow's seed is 1 too, so these are the chains that the command draws.
    quantities = Quantities(engines.build(*read_case(config)), WATCHED_GROUPS)
    known = {"partialpool": least_ess(*sides.ours(quantities)(0, 1, np.inf).draws), "lme4": np.nan}
    for side, command in commands.items():
        about = {"case": name, "side": side, "limit": limit}
        try:
            # Bambi's first run fills its caches. Ours are full, and R has none.
            for repeat in range(side != "Bambi", 1 + options.repeats):
                for made in ("results", ".snakemake"):
                    shutil.rmtree(folder / made, ignore_errors=True)
                usage = run_command(command, folder, limit)
                if repeat:
                    yield about | vars(usage) | {"ess": known.get(side) or _peer_ess(folder)}
        except TimeoutError:
            yield about | {"seconds": np.nan}
