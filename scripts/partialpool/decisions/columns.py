"""The columns of groups.csv that decisions rest on: ranks, differences and expected losses."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, blocks, distinct_rows
from partialpool.compare.adjustment import observed_expected
from partialpool.decisions.expected import observed_to_expected
from partialpool.decisions.ranks import RANK_COLUMNS, RankTally
from partialpool.decisions.ratios import REPORTED, natural_columns, with_natural_columns
from partialpool.draws import above, affordable, draw_count, part_of
from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.description import OVERALL, Estimand
from partialpool.model.draws import State
from partialpool.predict import moments
from partialpool.results import SUMMARY_COLUMNS, Quadrature, Solution, Tables
from partialpool.tabulation import overall_draws, summarise_draws

Columns = dict[str, Any]  # arrays with an entry per unit

_LOG_ODDS_RATIO = "effect"  # the term that is one
_COUNTS = ("observed", "expected", "expected_outside")
_MEAN_AND_INTERVAL = [SUMMARY_COLUMNS.index(name) for name in ("mean", "q2.5", "q97.5")]
_REPORTED = [SUMMARY_COLUMNS.index(name) for name in REPORTED]
_POSITIVE_SHARE = 0.999  # of the baseline's draws, for a ratio to it to mean anything
_RANGES = {
    "probability": (0, 1, "a proportion between 0 and 1: write 70% as 0.7"),
    "positive": (0, np.inf, "a rate above 0, in events per unit of exposure"),
    "real": (-np.inf, np.inf, "a finite number"),
}


def _levels(engine: Engine) -> list[Ints]:
    """The units that are ranked together: the parents, if there are any, and then the groups."""
    parts = np.split(np.arange(len(engine.units)), [len(engine.data.parent_labels)])
    return [units for units in parts if len(units)]


def _rank(
    engine: Engine,
    state: State,
    units: Ints,
    kind: Ints,
    baseline: int | None,
    rng: np.random.Generator,
) -> dict[str, Columns]:
    """By term, what needs all units of a draw at once. `baseline` is a position in `units`."""
    state, kind = affordable(state, len(units)), np.unique(kind, return_inverse=True)[1]
    tallies = {term.name: RankTally(kind) for term in engine.model.estimands}
    wins = {term.name: np.zeros(len(units)) for term in engine.model.estimands}
    for block in blocks(draw_count(state), len(units), engine.draw_block):
        for name, draws in engine.draw_units(part_of(state, block), units, rng).items():
            tallies[name].add(draws, rng)
            if baseline is not None:
                wins[name] += above(draws - draws[:, [baseline]])
    return {
        name: tally.columns()
        | {
            "loss_higher": tally.per_draw(tally.below_highest),
            "loss_lower": tally.per_draw(tally.above_lowest),
            "p_above_baseline": tally.per_draw(wins[name]),
        }
        for name, tally in tallies.items()
    }


def _differences(
    engine: Engine, state: State, units: Ints, baseline: int | None, rng: np.random.Generator
) -> dict[str, Columns]:
    """By term, what needs all draws of a unit at once."""
    state = affordable(state, len(units))
    count = draw_count(state)
    of_baseline = None if baseline is None else engine.draw_units(state, np.array([baseline]), rng)
    overall = overall_draws(engine, state)
    parts: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for block in blocks(len(units), count, engine.draw_block):
        for name, draws in engine.draw_units(state, units[block], rng).items():
            differences = draws - overall[name]
            parts[name]["p_above_population"].append(above(differences) / count)
            parts[name]["population"].append(summarise_draws(differences)[:, _MEAN_AND_INTERVAL])
            if of_baseline is not None:
                summary = summarise_draws(draws - of_baseline[name])
                parts[name]["baseline"].append(summary[:, _MEAN_AND_INTERVAL])
                if np.mean(of_baseline[name] > 0) > _POSITIVE_SHARE:
                    with np.errstate(all="ignore"):
                        lifts = draws / of_baseline[name] - 1
                    parts[name]["lift"].append(summarise_draws(lifts)[:, _REPORTED])
    return {name: {k: np.concatenate(v) for k, v in found.items()} for name, found in parts.items()}


def _above_threshold(engine: Engine, rule: Quadrature, units: Ints, threshold: float) -> Floats:
    """From the analytic posterior, so it agrees with the quantiles beside it."""
    found, smoother = np.empty(len(units)), smoother_for(engine, rule)
    for block in blocks(len(units), len(rule.weights) * engine.width):
        columns = np.arange(len(units[block]))
        with np.errstate(all="ignore"):
            quantity = smoother.units(engine, rule.nodes, units[block])[
                engine.model.estimands[-1].name
            ]
            found[block] = 1 - rule.weights @ quantity.cdf(
                np.full(len(columns), threshold), columns
            )
    return found.clip(0, 1)


def _require_in_range(threshold: float, term: Estimand) -> None:
    lowest, highest, wanted = _RANGES[term.support]
    if not lowest < threshold < highest:
        raise UserError(
            f"threshold: {threshold:g} is compared with each group's {term.name}, "
            f"so it must be {wanted}."
        )


def _against_population(differences: Columns, has_mean: Floats) -> Columns:
    mean, lower, upper = differences["population"].T
    return {
        "p_above_population": differences["p_above_population"],
        "vs_population_mean": mean * has_mean,
        "vs_population_q2.5": lower,
        "vs_population_q97.5": upper,
        "stands_out": np.select([lower > 0, upper < 0], ["above", "below"], ""),
    }


def _against_baseline(
    engine: Engine,
    baseline: int,
    means: Floats,
    ranked: Columns,
    differences: Columns,
    has_lift: bool,
) -> Columns:
    compared = np.ones(len(means))
    compared[[*range(len(engine.data.parent_labels)), baseline]] = np.nan
    lifts = differences["lift"] if has_lift and "lift" in differences else np.full((1, 3), np.nan)
    return {
        "p_above_baseline": ranked["p_above_baseline"] * compared,
        "vs_baseline_mean": (means - means[baseline]) * compared,
        "vs_baseline_q2.5": differences["baseline"][:, 1] * compared,
        "vs_baseline_q97.5": differences["baseline"][:, 2] * compared,
        **{f"lift_{name}": lift * compared for name, lift in zip(REPORTED, lifts.T, strict=True)},
    }


def _choices(better: str, columns: Columns, ranked: Columns, means: Floats, peers: Ints) -> Columns:
    """`peers` has, for each unit, the number that it is ranked among."""
    higher = better == "higher"
    found = {
        "p_best": columns["p_highest" if higher else "p_lowest"],
        "expected_loss": ranked[f"loss_{better}"] * (np.nan if np.isnan(means).any() else 1),
    }
    for name, mirrored in zip(REPORTED, REPORTED[::-1], strict=True):
        rank = peers + 1 - columns[f"rank_{mirrored}"] if higher else columns[f"rank_{name}"]
        found[f"rank_from_best_{name}"] = rank
    if (wins := columns.get("p_above_baseline")) is not None:
        found["p_beats_baseline"] = wins if higher else 1 - wins
    return found


def decide(
    engine: Engine,
    state: State,
    solution: Solution,
    *,
    better: str | None = None,
    threshold: float | None = None,
    baseline: int | None = None,
    natural_scale: str | None = None,
    seed: int,
) -> Tables:
    """The analytic tables with their decision columns. `baseline` is a group's number, and
    `natural_scale` says that the outcome is the log of a "ratio", or the z of a "correlation"."""
    headline, levels, tables = engine.model.estimands[-1], _levels(engine), solution.tables
    if threshold is not None:
        _require_in_range(threshold, headline)
    rng = np.random.default_rng([seed, *b"decisions"])
    base = None if baseline is None else int(levels[-1][baseline])
    is_base = np.arange(len(engine.units)) == base
    first, kind = distinct_rows(*engine.unit_statistics().T, is_base.astype(np.int64))
    by_level = [
        _rank(engine, state, units, kind[units], baseline if units is levels[-1] else None, rng)
        for units in levels
    ]
    by_kind = _differences(engine, state, first, base, rng)

    rows = dict(iter(tables.groups.groupby("parameter")))
    shared: Columns = {}
    population = tables.population
    if _LOG_ODDS_RATIO in rows:
        shared = natural_columns(rows[_LOG_ODDS_RATIO], "odds_ratio")
    if (counts := observed_expected(engine, solution)) is not None:
        shared |= {name: counts[name].to_numpy() for name in _COUNTS if name in counts}
        if engine.data.covariates or engine.data.offset is not None:
            by_unit, of_all = observed_to_expected(engine, state, counts, rng)
            shared |= by_unit
            population = (
                pd.concat([population, of_all], ignore_index=True) if len(of_all) else population
            )
    parts, peers = [], np.concatenate([np.full(len(units), len(units)) for units in levels])
    for term in engine.model.estimands:
        name, means = term.name, rows[term.name]["mean"].to_numpy()
        ranked = {k: np.concatenate([p[name][k] for p in by_level]) for k in by_level[0][name]}
        differences = {key: values[kind] for key, values in by_kind[name].items()}
        has_mean = moments.of_centre(engine, tables.population, term)[0] + 0 * means
        columns: Columns = {key: ranked[key] for key in RANK_COLUMNS}
        columns |= _against_population(differences, has_mean)
        if threshold is not None:
            columns["p_above_threshold"] = np.nan
            if term == headline:
                exceeds = _above_threshold(engine, solution.group_rule, first, threshold)
                columns["p_above_threshold"] = exceeds[kind]
        if base is not None:
            # The zero of a log ratio, or of a deviation from the centre, is no absence of anything.
            has_lift = natural_scale is None and term.overall is not None
            columns |= _against_baseline(engine, base, means, ranked, differences, has_lift)
        if better is not None:
            columns |= _choices(better, columns, ranked, means, peers)
        if natural_scale:
            columns |= natural_columns(rows[name], natural_scale)
        parts.append(rows[name].assign(**columns, **shared))

    names = population["parameter"]
    on_scale = names.isin(["mu", OVERALL]) & (natural_scale is not None)
    if natural_scale == "ratio" or engine.model.likelihood.ratio_name:
        on_scale |= names.str.startswith("coef[")
    population = with_natural_columns(population, natural_scale or "ratio", on_scale)
    return Tables(population, pd.concat(parts))
