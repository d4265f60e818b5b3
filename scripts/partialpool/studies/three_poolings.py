"""Metropolis-Hastings under no, complete and partial pooling, with each run's diagnostics."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.results import Sample
from partialpool.studies.crosscheck import as_sample, diagnose_joint, require_affordable
from partialpool.studies.metropolis import METHODS, Draws, sample_lines
from partialpool.tabulation import groups_table, summarise_draws
from partialpool.verify.diagnostics import diagnostic_checks

SETTINGS = {"chains": 4, "warmup": 1500, "draws": 2000, "thin": 4}
_LONGER = 4  # times the sweeps, for a second run


@dataclass(frozen=True)
class Poolings:
    hierarchical: Sample
    estimates: pd.DataFrame  # groups.csv for each method whose chains converged
    runs: pd.DataFrame  # a row for each method and move


def _run(
    engine: Engine, method: str, seed: int
) -> tuple[Draws, pd.DataFrame, dict[str, Any], list[str]]:
    """Once, and once more for longer if a diagnostic falls short."""
    for factor in (1, _LONGER):
        settings = SETTINGS | {key: factor * SETTINGS[key] for key in ("warmup", "thin")}
        draws = sample_lines(engine, method, settings, seed)
        diagnostics = diagnose_joint(engine, draws.state, draws.effects, settings["chains"])
        faults = [check.detail for check in diagnostic_checks(diagnostics, {}) if not check.passed]
        if not faults:
            break
    return draws, diagnostics, settings, faults


def sample_poolings(engine: Engine, seed: int) -> Poolings:
    require_affordable(engine)
    estimates = [engine.units.iloc[:0].assign(method="")]
    runs: list[dict[Any, Any]] = []
    for method in METHODS:
        try:
            draws, diagnostics, settings, faults = _run(engine, method, seed)
        except UserError as error:  # only a line with no population behind it can be undetermined
            runs.append({"method": method, "converged": False, "note": str(error)})
            continue
        worst = diagnostics.agg({"r_hat": "max", "ess_bulk": "min", "ess_tail": "min"}).to_dict()
        runs += [
            {"method": method, "move": move, "acceptance_rate": rate, **worst}
            | {"converged": not faults, "note": " ".join(faults)}
            for move, rate in draws.acceptance_rates.items()
        ]
        if not faults:
            summaries = {name: summarise_draws(values) for name, values in draws.effects.items()}
            estimates.append(groups_table(engine, summaries).assign(method=method))
    settings = settings | {"acceptance_rates": draws.acceptance_rates}
    columns = ["method", "move", "acceptance_rate", "r_hat", "ess_bulk", "ess_tail", "converged"]
    return Poolings(
        as_sample(engine, draws.state, draws.effects, settings["chains"], {}, settings),
        pd.concat(estimates, ignore_index=True),
        pd.DataFrame(runs, columns=[*columns, "note"]),
    )
