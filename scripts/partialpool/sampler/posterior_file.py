"""posterior.nc: Stan's draws, laid out for ArviZ, with the user's labels as coordinates."""

from pathlib import Path

import numpy as np
import xarray as xr

from partialpool.arrays import Floats, Ints
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.protocol import Engine
from partialpool.model.draws import Effects
from partialpool.predict.scoring import row_log_likelihoods
from partialpool.results import Sample
from partialpool.sampler.sampling import take_draws
from partialpool.tabulation import population_draws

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


def _unit_names(engine: Engine) -> np.ndarray:
    """An inner label is unique only within its parent, and a coordinate must be unique."""
    units = engine.units
    if "parent" not in units:
        return units["group"].to_numpy()
    qualified = units["parent"] + " / " + units["group"]
    return qualified.where(units["level"] > 1, units["group"]).to_numpy()


def _of_rows(
    engine: Engine, sample: Sample, kept: Ints, effects: Effects, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """The groups that run over rows. `effects` are the file's draws of the units `kept`."""
    data, chains = engine.data, sample.chains
    rows = np.flatnonzero(data.size > 0)
    if len(rows) > MOST_ROWS:  # with one seed, so that two models of the same rows can be compared
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
    each = len(effects[next(iter(effects))]) // chains
    steps = np.arange(0, each, -(-each * chains * len(rows) // MOST_ROW_VALUES))
    draws = (np.arange(chains)[:, None] * each + steps).ravel()
    state, chosen = take_draws(sample.state, draws), data.take(rows)
    offsets = np.cumsum([0, *(len(factor.labels) for factor in data.factors)])
    units = np.concatenate(
        [np.unique(f.index) + k for f, k in zip(chosen.factors, offsets, strict=False)]
    )
    own, in_file = engine.draw_units(state, units, rng), np.isin(units, kept)
    for name, values in own.items():
        values[:, in_file] = effects[name][np.ix_(draws, kept.searchsorted(units[in_file]))]
    compact = chosen.without_empty_levels()
    coords = {"chain": np.arange(chains), "draw": steps, "row": rows}
    by_draw = {
        "log_likelihood": row_log_likelihoods(engine, state, own, compact),
        "posterior_predictive": engine.draw_outcomes(state, own, compact, rng),
    }
    given = {"row_group": _unit_names(engine)[offsets[-2] + chosen.group], "size": chosen.size}
    counts = {"rows_in_data": data.row_count, "rows_kept": len(rows)}
    return {
        **{k: xr.Dataset({"y": _by_chain(v, chains, "row")}, coords) for k, v in by_draw.items()},
        "observed_data": xr.Dataset({"y": ("row", chosen.outcome)}, {"row": rows}, counts),
        "constant_data": xr.Dataset({k: ("row", v) for k, v in given.items()}, {"row": rows}),
    }


def posterior_tree(engine: Engine, sample: Sample, seed: int) -> xr.DataTree:
    chains, count = sample.chains, len(sample.state[engine.population[0]])
    affordable = MOST_GROUP_VALUES // count // len(engine.model.estimands)
    kept = np.sort(spread_of_units(engine, affordable))
    rng = np.random.default_rng([seed, *b"posterior"])
    effects = engine.draw_units(sample.state, kept, rng)
    steps = {"chain": np.arange(chains), "draw": np.arange(count // chains)}
    population = population_draws(engine, sample.state)
    names = {"group": _unit_names(engine)[kept]}
    posterior = xr.Dataset(
        {_storable(name): _by_chain(draws, chains) for name, draws in population.items()}
        | {_storable(name): _by_chain(draws, chains, "group") for name, draws in effects.items()},
        coords={**steps, **names},
        attrs={
            "inference_library": "partialpool",
            "format_version": FORMAT_VERSION,
            "groups_in_data": len(engine.units),
            "groups_kept": len(kept),
        },
    )
    statistics = {k: v.astype(_KINDS.get(k, np.float64)) for k, v in sample.statistics.items()}
    deepest = sample.settings["max_treedepth"]
    statistics["reached_max_treedepth"] = statistics["tree_depth"] >= deepest
    tree = _of_rows(engine, sample, kept, effects, rng)
    if "parent" in engine.units:  # as further coordinates of the posterior, ArviZ fails on these
        labels = engine.units.iloc[kept].rename(columns={"group": "label"})
        by_unit = {name: ("group", labels[name].to_numpy()) for name in labels}
        tree["constant_data"] = tree["constant_data"].assign_coords(names).assign(by_unit)
    of_sampler = xr.Dataset({k: _by_chain(v, chains) for k, v in statistics.items()}, steps)
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": of_sampler, **tree})


def write_posterior(engine: Engine, sample: Sample, seed: int, path: Path) -> None:
    posterior_tree(engine, sample, seed).to_netcdf(path)
