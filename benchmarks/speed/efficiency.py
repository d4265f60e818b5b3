"""Effective draws per second: partialpool, PyMC with nutpie, and the textbook Stan programs."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtri

from benchmarks.peers import CHAINS, CORES
from benchmarks.peers.client import pymc_sampler
from benchmarks.speed import sides
from benchmarks.speed.cases import CASES, read_case, write_project
from benchmarks.speed.measuring import WATCHED_GROUPS, least_ess
from benchmarks.speed.quantities import Quantities
from partialpool import engines
from partialpool.arrays import Floats
from partialpool.engines.analytic.solution import solve
from partialpool.engines.choice import choose_engine
from partialpool.verify.agreement import FALSE_ALARM_RATE

Row = dict[str, Any]

_TRIAL_DRAWS, _OUR_DRAWS = 1000, 2500


@dataclass(frozen=True)
class Contest:
    quantities: Quantities
    medians: Floats  # the analytic ones, in the order of a run's draws
    cdf_error: float
    limit: float
    patience: float
    repeats: int

    def score(
        self, variant: str, sampler: sides.Sampler, draws: int, seed: int, limit: float
    ) -> Row:
        row = {"variant": variant, "limit": limit}
        try:
            run = sampler(draws, seed, limit)
        except TimeoutError:
            return row | {"rate": np.nan}
        ess, scores = least_ess(*run.draws), []
        starts = np.cumsum([len(part) for part in run.draws[:-1]], dtype=int)
        for part, medians in zip(run.draws, np.split(self.medians, starts), strict=True):
            below = (part < medians[:, None, None]) * 1.0
            error = np.hypot(0.5 / np.sqrt(array_stats.ess(below, method="mean")), self.cdf_error)
            scores.extend((below.mean(axis=(1, 2)) - 0.5) / error)
        z = float(np.abs(scores).max())
        return row | {
            "rate": ess / run.usage.seconds,
            "ess": ess,
            **vars(run.usage),
            "divergences": run.divergences,
            "z": z,
            "agrees": z < -ndtri(FALSE_ALARM_RATE / 2 / len(scores)),
        }


class Race:
    """One peer's variants on one case: each runs once, and the best is repeated."""

    def __init__(self, contest: Contest, first_limit: float) -> None:
        self.contest, self.first_limit = contest, first_limit
        self.trials: list[Row] = []
        self.entries: dict[str, tuple[sides.Sampler, int]] = {}

    @property
    def best(self) -> Row:
        return max(self.trials, key=lambda row: np.nan_to_num(row["rate"]))

    def enter(self, variant: str, sampler: sides.Sampler, draws: int = _TRIAL_DRAWS) -> None:
        limit = self.contest.limit if self.trials else self.first_limit
        if self.trials and self.best["rate"] > 0:  # stop when an ESS of twice the draws would lose
            limit = min(limit, 2 * CHAINS * draws / self.best["rate"])
        self.entries[variant] = sampler, draws
        self.trials.append(self.contest.score(variant, sampler, draws, 1, limit))

    def finish(self) -> list[Row]:
        contest = self.contest
        if self.best.get("seconds", np.inf) < contest.limit / 6:
            # As many draws as partialpool takes dilute the warm-up.
            variant = self.best["variant"]
            self.enter(f"{variant}, long", self.entries[variant][0], _OUR_DRAWS)
        best = self.best
        seeds = range(2, 1 + contest.repeats * (best.get("seconds", np.inf) < contest.limit / 2))
        entry = self.entries[best["variant"]]
        again = [contest.score(best["variant"], *entry, seed, contest.limit) for seed in seeds]
        return [row | {"counts": row["variant"] == best["variant"]} for row in self.trials + again]


def _ours(contest: Contest) -> list[Row]:
    sampler, seeds = sides.ours(contest.quantities), range(1, 1 + contest.repeats)
    return [contest.score("default", sampler, 0, seed, np.inf) | {"counts": True} for seed in seeds]


def _pymc(contest: Contest) -> list[Row]:
    quantities, race = contest.quantities, Race(contest, contest.limit * contest.patience)
    has_normal_effects = choose_engine(quantities.engine.model).textbook != "binomial"
    with pymc_sampler(quantities.engine, quantities.places) as pymc:
        for form in ["centred"] + ["non-centred"] * has_normal_effects:
            race.enter(form, sides.nutpie(quantities, pymc, form == "centred", "diag"))
        form = race.best["variant"]
        low_rank = sides.nutpie(quantities, pymc, form == "centred", "low_rank")
        race.enter(f"{form}, low-rank", low_rank)
        return race.finish()


def _textbook(contest: Contest) -> list[Row]:
    """Not for formulas, whose textbook program is written to be plain and not to be quick."""
    quantities, race = contest.quantities, Race(contest, contest.limit)
    if quantities.is_formula:
        return []
    is_conjugate = choose_engine(quantities.engine.model).textbook in ("binomial", "poisson")
    for form in ["centred"] + ["non-centred"] * (not is_conjugate):
        race.enter(form, sides.textbook(quantities, form == "centred"))
    return race.finish()


SIDES = {"partialpool": _ours, "PyMC + nutpie": _pymc, "textbook Stan": _textbook}


def measure(name: str, folder: Path, options: Any) -> Iterator[Row]:
    case = CASES[name]
    table, keys = case.make()
    if keys.get("model") in ("binomial", "logistic", "poisson"):
        keys = {"dispersion": False} | keys  # only the cases that say so are overdispersed
    data, spec = read_case(write_project((table, keys), folder))
    engine = engines.build(data, spec)
    solution = solve(engine, 1, cores=CORES)
    about = {
        "case": name,
        "held_out": case.held_out,
        "model": spec.family,
        "groups": sum(len(factor.labels) for factor in data.factors),
        "rows": data.row_count,
    }
    quantities = Quantities(engine, WATCHED_GROUPS)
    contest = Contest(
        quantities,
        quantities.summaries(solution)["q50"].to_numpy(),
        solution.accuracy.cdf_error,
        options.limit,
        case.patience,
        options.repeats,
    )
    for side in options.sides:
        # A process for each side, so that none inherits another's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows = pool.submit(SIDES[side], contest).result()
        yield from (about | {"side": side} | row for row in rows)


def medians(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each case and side, from the runs of that side's best variant."""
    counted = runs[runs["counts"]].groupby(["case", "side"], sort=False)
    table = counted.agg(
        **{name: (name, "first") for name in ("held_out", "groups", "rows")},
        **{name: (name, "median") for name in ("rate", "limit")},
        agrees=("agrees", "all"),
    )
    # A side's later runs inherit memory from its earlier ones, so only the first is its own.
    first = runs.groupby(["case", "side"])["megabytes"].first()
    return table.assign(megabytes=first).reset_index()
