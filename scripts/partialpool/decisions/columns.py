"""The columns of groups.csv that decisions rest on: ranks, differences and expected losses."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, blocks, distinct_rows
from partialpool.compare.adjustment import observed_expected
from partialpool.decisions.expected import counts_of_formula, observed_to_expected
from partialpool.decisions.published import published_names
from partialpool.decisions.ranks import RANK_COLUMNS, RankTally
from partialpool.decisions.ratios import (
    POSITIVE_SHARE,
    REPORTED,
    is_on_link_scale,
    ratios_of_groups,
    ratios_of_population,
)
from partialpool.decisions.threshold import above_threshold, require_in_range
from partialpool.draws import above, affordable, cheap_passes, draw_count, part_of
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.model.draws import Effects, State
from partialpool.predict import moments
from partialpool.results import SUMMARY_COLUMNS, Solution, Tables
from partialpool.tabulation import overall_draws, summarise_draws

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

Columns = dict[str, Any]  # arrays with an entry per unit

_COUNTS = ("observed", "expected", "expected_outside")
_MEAN_AND_INTERVAL = [SUMMARY_COLUMNS.index(name) for name in ("mean", "q2.5", "q97.5")]
_REPORTED = [SUMMARY_COLUMNS.index(name) for name in REPORTED]


def _levels(engine: AnyEngine) -> list[Ints]:
    """The units that are ranked together: the parents, if there are any, and then the groups."""
    parts = np.split(np.arange(len(engine.units)), [len(engine.data.parent_labels)])
    return [units for units in parts if len(units)]


class _Drawer:
    """Draws of a panel's units. If they are few, one set serves the ranks and the differences."""

    def __init__(self, engine: AnyEngine, state: State, rng: np.random.Generator) -> None:
        self.engine, self.state, self.rng = engine, state, rng
        # The engine's own allows for two estimands.
        self.block = 2 * engine.draw_block // max(2, len(engine.model.estimands))
        everyone, self._held = np.arange(len(engine.units)), None
        if cheap_passes(state, len(everyone)) > 1:
            self._repeated = affordable(state, len(everyone))
            self._held = engine.draw_units(self._repeated, everyone, rng)

    def state_for(self, units: Ints) -> State:
        return self._repeated if self._held else affordable(self.state, len(units))

    def draw(self, state: State, units: Ints, draws: slice = slice(None)) -> Effects:
        """At these draws of the `state_for` some units."""
        names = published_names(self.engine.model)
        if self._held:
            return {name: self._held[name][draws, units] for name in names}
        drawn = self.engine.draw_units(part_of(state, draws), units, self.rng)
        return {name: drawn[name] for name in names}


def _rank(drawer: _Drawer, units: Ints, kind: Ints, baseline: int | None) -> dict[str, Columns]:
    """By term, what needs all units of a draw at once. `baseline` is a position in `units`."""
    state, kind = drawer.state_for(units), np.unique(kind, return_inverse=True)[1]
    tallies = {name: RankTally(kind) for name in published_names(drawer.engine.model)}
    wins = {name: np.zeros(len(units)) for name in tallies}
    for block in blocks(draw_count(state), len(units), drawer.block):
        for name, draws in drawer.draw(state, units, block).items():
            tallies[name].add(draws, drawer.rng)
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


def _differences(drawer: _Drawer, units: Ints, baseline: int | None) -> dict[str, Columns]:
    """By term, what needs all draws of a unit at once."""
    state = drawer.state_for(units)
    count = draw_count(state)
    of_baseline = None if baseline is None else drawer.draw(state, np.array([baseline]))
    overall = overall_draws(drawer.engine, state)
    parts: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for block in blocks(len(units), count, drawer.block):
        for name, draws in drawer.draw(state, units[block]).items():
            differences = draws - overall[name]
            parts[name]["p_above_population"].append(above(differences) / count)
            parts[name]["population"].append(summarise_draws(differences)[:, _MEAN_AND_INTERVAL])
            if of_baseline is not None:
                summary = summarise_draws(draws - of_baseline[name])
                parts[name]["baseline"].append(summary[:, _MEAN_AND_INTERVAL])
                if np.mean(of_baseline[name] > 0) > POSITIVE_SHARE:
                    with np.errstate(all="ignore"):
                        lifts = draws / of_baseline[name] - 1
                    parts[name]["lift"].append(summarise_draws(lifts)[:, _REPORTED])
    return {name: {k: np.concatenate(v) for k, v in found.items()} for name, found in parts.items()}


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
    engine: AnyEngine,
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


def _counts(
    engine: AnyEngine, state: State, solution: Solution, rng: np.random.Generator
) -> tuple[Columns, pd.DataFrame | None]:
    """The columns of observed and expected counts, and any row of population.csv for them."""
    data = engine.data
    if engine.model.formula:
        counts = counts_of_formula(cast("Multilevel", engine), solution.tables)
    else:
        counts = observed_expected(cast("Engine", engine), solution)
    if counts is None:
        return {}, None
    columns = {name: counts[name].to_numpy() for name in _COUNTS if name in counts}
    if not (data.covariates or data.inputs or data.offset is not None):
        return columns, None
    by_unit, of_all = observed_to_expected(engine, state, counts, rng)
    return columns | by_unit, of_all if len(of_all) else None


@dataclass(frozen=True)
class _Asked:
    better: str | None
    threshold: float | None
    baseline: int | None
    natural_scale: str | None


def _of_factor(
    engine: AnyEngine, state: State, solution: Solution, asked: _Asked, rng: np.random.Generator
) -> list[pd.DataFrame]:
    """The rows of one panel's estimands, with the columns that come from its draws."""
    levels, tables, baseline = _levels(engine), solution.tables, asked.baseline
    base = None if baseline is None else int(levels[-1][baseline])
    is_base = np.arange(len(engine.units)) == base
    first, kind = distinct_rows(*engine.unit_statistics().T, is_base.astype(np.int64))
    drawer = _Drawer(engine, state, rng)
    by_level = [
        _rank(drawer, units, kind[units], baseline if units is levels[-1] else None)
        for units in levels
    ]
    by_kind = _differences(drawer, first, base)

    table = tables.groups
    if "factor" in table:
        table = table[table["factor"] == engine.model.groups.factor]
    rows = {str(name): own for name, own in table.groupby("parameter")}
    ratios = ratios_of_groups(engine.model, rows, asked.natural_scale)
    parts, peers = [], np.concatenate([np.full(len(units), len(units)) for units in levels])
    for term in (term for term in engine.model.estimands if term.name in by_kind):
        name, means = term.name, rows[term.name]["mean"].to_numpy()
        ranked = {k: np.concatenate([p[name][k] for p in by_level]) for k in by_level[0][name]}
        differences = {key: values[kind] for key, values in by_kind[name].items()}
        has_mean = moments.of_centre(engine, tables.population, term)[0] + 0 * means
        columns: Columns = {key: ranked[key] for key in RANK_COLUMNS}
        columns |= _against_population(differences, has_mean)
        if asked.threshold is not None:
            columns["p_above_threshold"] = np.nan
            if term == engine.model.estimands[-1]:
                exceeds = above_threshold(engine, state, solution, first, asked.threshold)
                columns["p_above_threshold"] = exceeds[kind]
        if base is not None:
            # The zero of a log ratio, or of a deviation from the centre, is no absence of anything.
            is_logged = asked.natural_scale or is_on_link_scale(engine.model, name)
            has_lift = not is_logged and term.overall is not None
            columns |= _against_baseline(engine, base, means, ranked, differences, has_lift)
        # `better` is said of the outcome, and does not say whether more of a category is.
        if asked.better is not None and not name.startswith("p["):
            columns |= _choices(asked.better, columns, ranked, means, peers)
        added = pd.DataFrame({**columns, **ratios[name]}, index=rows[name].index)
        published = published_names(engine.model)[name]
        parts.append(pd.concat([rows[name].assign(parameter=published), added], axis=1))
    return parts


def decide(
    engine: AnyEngine,
    state: State,
    solution: Solution,
    *,
    better: str | None = None,
    threshold: float | None = None,
    baseline: int | None = None,
    natural_scale: str | None = None,
    seed: int,
) -> Tables:
    """The analytic tables with their decision columns, and with the rows of `published_names`.

    `baseline` is a group's number. It and `threshold` are for the leading factor. `natural_scale`
    says that the outcome is the log of a "ratio", or the z of a "correlation".
    """
    if threshold is not None:
        require_in_range(threshold, engine.model)
    rng = np.random.default_rng([seed, *b"decisions"])
    parts, population = [], solution.tables.population
    for panel in engine.panels:
        leads, asked = (
            panel.model.lead == engine.model.lead,
            _Asked(better, None, None, natural_scale),
        )
        if leads:
            asked = replace(asked, threshold=threshold, baseline=baseline)
        tables = _of_factor(panel, state, solution, asked, rng)
        counts, of_all = _counts(panel, state, solution, rng)
        parts += [table.assign(**counts) for table in tables]
        if leads and of_all is not None:
            population = pd.concat([population, of_all], ignore_index=True)
    return Tables(ratios_of_population(engine, population, natural_scale), pd.concat(parts))
