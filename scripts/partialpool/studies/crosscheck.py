"""Holding a sampler of the joint posterior to the analytic route."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.draws import draw_count
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.draws import LATENT, Effects, State, stacked
from partialpool.results import Sample, Solution, Tables, Verdict
from partialpool.sampler.formulas import spot_places, spot_rows, summarise_formula
from partialpool.tabulation import (
    groups_table,
    spots_of,
    summarise_draws,
    summarise_population,
)
from partialpool.verify.agreement import verify
from partialpool.verify.diagnostics import diagnose, diagnostic_checks

# These samplers pass over every row at every step, and keep every draw of every group.
MOST_ROWS = 100_000
MOST_GROUPS = 2_000
_WATCHED = 50  # units whose draws are diagnosed and compared in full


class BeyondSamplerError(UserError):
    """The analysis may be sound, but this sampler cannot take it on."""


@dataclass(frozen=True)
class Crosscheck:
    conclusion: str  # "agrees", "disagrees" or "inconclusive"
    verdict: Verdict


def require_affordable(engine: Engine) -> None:
    rows, groups = engine.data.row_count, sum(len(f.labels) for f in engine.data.factors)
    if rows > MOST_ROWS or groups > MOST_GROUPS:
        raise BeyondSamplerError(
            f"A crosscheck takes at most {MOST_ROWS:,} rows and {MOST_GROUPS:,} groups, and this "
            f"analysis has {rows:,} and {groups:,}. Crosscheck a part of the data."
        )


def diagnose_joint(engine: Engine, state: State, effects: Effects, chains: int) -> pd.DataFrame:
    """Of the population's parameters and a spread of the groups'."""
    spot = spread_of_units(engine, _WATCHED)
    labels = engine.units["group"].iloc[spot]
    names = [*state, *(f"{term} of {label}" for term in effects for label in labels)]
    draws = [stacked(state, list(state))] if state else []
    return diagnose(names, np.hstack([*draws, *(e[:, spot] for e in effects.values())]), chains)


def as_sample(
    engine: Engine,
    state: State,
    effects: Effects,
    chains: int,
    statistics: dict[str, Floats],
    settings: dict[str, Any],
) -> Sample:
    """From draws of every parameter and every unit."""
    units = spread_of_units(engine, _WATCHED)
    spot, spot_draws = spots_of(engine, units, {n: draws[:, units] for n, draws in effects.items()})
    return Sample(
        tables=Tables(
            summarise_population(engine, state),
            groups_table(engine, {name: summarise_draws(e) for name, e in effects.items()}),
        ),
        chains=chains,
        state=state,
        spot=spot,
        spot_draws=spot_draws,
        group_draw_count=draw_count(state),
        statistics=statistics,
        diagnostics=diagnose_joint(engine, state, effects, chains),
        settings=settings,
    )


def as_formula_sample(
    engine: Multilevel,
    state: State,
    chains: int,
    statistics: dict[str, Floats],
    settings: dict[str, Any],
) -> Sample:
    """From draws of every parameter and every raw effect."""
    tables, raw = summarise_formula(engine, state), state[LATENT][:, spot_places(engine)]
    spot, spot_draws = spot_rows(engine, state, raw)
    watched = tables.groups.iloc[spot]
    names = [*engine.population, *(watched["parameter"] + " of " + watched["group"])]
    draws = np.hstack([stacked(state, list(engine.population)), spot_draws])
    return Sample(
        tables=tables,
        chains=chains,
        state=state,
        spot=spot,
        spot_draws=spot_draws,
        group_draw_count=draw_count(state),
        statistics=statistics,
        diagnostics=diagnose(names, draws, chains),
        settings=settings,
    )


def converged(sample: Sample) -> bool:
    return all(check.passed for check in diagnostic_checks(sample.diagnostics, sample.statistics))


def crosscheck(engine: Engine, sample: Sample, solution: Solution) -> Crosscheck:
    """Chains that have not converged say nothing either way, so their comparisons are dropped."""
    verdict = verify(engine, sample, solution)
    preconditions = tuple(
        check for check in verdict.checks if check.kind not in ("agreement", "audit")
    )
    if not all(check.passed for check in preconditions):
        return Crosscheck("inconclusive", replace(verdict, checks=preconditions))
    return Crosscheck("agrees" if verdict.passed else "disagrees", verdict)
