"""posterior.nc: Stan's draws, laid out for ArviZ, with the user's labels as coordinates."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from partialpool.arrays import Floats, Ints
from partialpool.decisions.published import published_names
from partialpool.draws import draw_count
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.protocol import AnyEngine
from partialpool.model.design import Design
from partialpool.model.draws import LATENT, Effects, State
from partialpool.model.likelihoods.ordinal import scores
from partialpool.predict.scoring import row_log_likelihoods
from partialpool.results import Sample
from partialpool.sampler.sampling import take_draws
from partialpool.tabulation import population_draws

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

FORMAT_VERSION = 2
MOST_GROUP_VALUES = 10_000_000  # 80 MB; past it the file keeps a spread of the groups
MOST_ROW_VALUES = 2_000_000  # 16 MB in each of two groups; past it they keep fewer draws
MOST_ROWS = 2_000  # which leaves 1,000 draws; past it they keep a random sample of the rows
_KINDS = {"diverging": bool, "tree_depth": np.int64, "n_steps": np.int64}

Variable = tuple[tuple[str, ...], Floats]


def _storable(name: str) -> str:
    """HDF5 reads a slash in a variable's name as a folder."""
    return name.replace("/", "∕")


def _by_chain(draws: Floats, chains: int, *dims: str) -> Variable:
    return ("chain", "draw", *dims), draws.reshape(chains, -1, *draws.shape[1:])


def _unit_names(engine: AnyEngine) -> np.ndarray:
    """An inner label is unique only within its parent, and a coordinate must be unique."""
    units = engine.units
    if "parent" not in units:
        return units["group"].to_numpy()
    qualified = units["parent"] + " / " + units["group"]
    return qualified.where(units["level"] > 1, units["group"]).to_numpy()


def _of_factor(panel: AnyEngine, name: str) -> str:
    """Such as `theta|batch`, wherever groups.csv has a `factor` column."""
    return _storable(f"{name}|{panel.model.groups.factor}" if "factor" in panel.units else name)


def _dimension(panel: AnyEngine, taken: Collection[str]) -> str:
    name = _storable(panel.model.groups.factor) if "factor" in panel.units else "group"
    while name in taken:
        name += "_"
    return name


def _effects_of_rows(
    engine: AnyEngine,
    state: State,
    draws: Ints,
    rows: Design,
    in_file: tuple[Ints, Effects],
    rng: np.random.Generator,
) -> tuple[State, Effects]:
    """These draws of the state, and of the levels that `rows` are in. Where levels are drawn given
    the state, the file's own draws of its units stand."""
    levels = [np.unique(factor.index) for factor in rows.factors]
    if engine.model.formula:
        mix = cast("Multilevel", engine).publisher.mix
        places = np.concatenate([mix.places(at, own).ravel() for at, own in enumerate(levels)])
        shared = {name: values[draws] for name, values in state.items() if name != LATENT}
        return shared, {LATENT: state[LATENT][np.ix_(draws, places)]}
    offsets = np.cumsum([0, *(len(factor.labels) for factor in rows.factors)])
    units = np.concatenate([own + k for own, k in zip(levels, offsets, strict=False)])
    state, (kept, effects) = take_draws(state, draws), in_file
    own, is_kept = engine.draw_units(state, units, rng), np.isin(units, kept)
    for name, values in own.items():
        values[:, is_kept] = effects[name][np.ix_(draws, kept.searchsorted(units[is_kept]))]
    return state, own


def _of_rows(
    engine: AnyEngine, sample: Sample, in_file: tuple[Ints, Effects], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """The groups that run over rows."""
    data, chains = engine.data, sample.chains
    rows = np.flatnonzero(data.size > 0)
    if len(rows) > MOST_ROWS:  # with one seed, so that two models of the same rows can be compared
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
    each = draw_count(sample.state) // chains
    steps = np.arange(0, each, -(-each * chains * len(rows) // MOST_ROW_VALUES))
    draws, chosen = (np.arange(chains)[:, None] * each + steps).ravel(), data.take(rows)
    state, own = _effects_of_rows(engine, sample.state, draws, chosen, in_file, rng)
    compact = chosen.without_empty_levels()
    observed, predicted = chosen.outcome, engine.draw_outcomes(state, own, compact, rng)
    if data.categories:
        observed, predicted = (
            scores(data.categories)[y.astype(int)] for y in (observed, predicted)
        )
    coords = {"chain": np.arange(chains), "draw": steps, "row": rows}
    by_draw = {
        "log_likelihood": row_log_likelihoods(engine, state, own, compact),
        "posterior_predictive": predicted,
    }
    given = {
        _of_factor(p, "row_group"): _unit_names(p)[len(data.parent_labels) + p.data.group[rows]]
        for p in engine.panels
    } | {"size": chosen.size}
    counts = {"rows_in_data": data.row_count, "rows_kept": len(rows)}
    return {
        **{k: xr.Dataset({"y": _by_chain(v, chains, "row")}, coords) for k, v in by_draw.items()},
        "observed_data": xr.Dataset({"y": ("row", observed)}, {"row": rows}, counts),
        "constant_data": xr.Dataset({k: ("row", v) for k, v in given.items()}, {"row": rows}),
    }


def _kept_units(panels: Sequence[AnyEngine], draws: int) -> list[Ints]:
    """By panel. They share the room equally, and what a small one leaves goes to the larger."""
    room, kept = MOST_GROUP_VALUES // draws, {}
    sizes = [len(panel.units) * len(panel.model.estimands) for panel in panels]
    for done, at in enumerate(np.argsort(sizes).tolist()):
        width = len(panels[at].model.estimands)
        kept[at] = np.sort(
            spread_of_units(panels[at], max(1, room // (len(panels) - done) // width))
        )
        room -= len(kept[at]) * width
    return [kept[at] for at in range(len(panels))]


def posterior_tree(engine: AnyEngine, sample: Sample, seed: int) -> xr.DataTree:
    chains, count, panels = sample.chains, draw_count(sample.state), engine.panels
    rng = np.random.default_rng([seed, *b"posterior"])
    steps = {"chain": np.arange(chains), "draw": np.arange(count // chains)}
    population = population_draws(engine, sample.state)
    variables = {_storable(name): _by_chain(draws, chains) for name, draws in population.items()}
    names: dict[str, np.ndarray] = {}
    for panel, kept in zip(panels, _kept_units(panels, count), strict=True):
        dimension = _dimension(panel, [*steps, *variables, *names, "row"])
        names[dimension] = _unit_names(panel)[kept]
        effects = panel.draw_units(sample.state, kept, rng)
        for name, published in published_names(panel.model).items():
            variables[_of_factor(panel, published)] = _by_chain(effects[name], chains, dimension)
    posterior = xr.Dataset(
        variables,
        coords={**steps, **names},
        attrs={
            "inference_library": "partialpool",
            "format_version": FORMAT_VERSION,
            "groups_in_data": sum(len(panel.units) for panel in panels),
            "groups_kept": sum(map(len, names.values())),
        },
    )
    statistics: dict[str, Any] = {
        k: v.astype(_KINDS.get(k, np.float64)) for k, v in sample.statistics.items()
    }
    deepest = sample.settings["max_treedepth"]
    statistics["reached_max_treedepth"] = statistics["tree_depth"] >= deepest
    tree = _of_rows(engine, sample, (kept, effects), rng)
    if "parent" in engine.units:  # as further coordinates of the posterior, ArviZ fails on these
        labels = engine.units.iloc[kept].rename(columns={"group": "label"})
        by_unit = {name: ("group", labels[name].to_numpy()) for name in labels}
        tree["constant_data"] = tree["constant_data"].assign_coords(names).assign(by_unit)
    of_sampler = xr.Dataset({k: _by_chain(v, chains) for k, v in statistics.items()}, steps)
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": of_sampler, **tree})


def write_posterior(engine: AnyEngine, sample: Sample, seed: int, path: Path) -> None:
    tree = posterior_tree(engine, sample, seed)
    try:
        tree.to_netcdf(path)
    except RuntimeError:
        # netCDF does not say when the disk is full. A further write gets the system's own error.
        with path.open("ab") as file:
            file.write(bytes(1 << 20))
        raise
