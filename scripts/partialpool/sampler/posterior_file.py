"""posterior.nc: Stan's draws, laid out for ArviZ, with the user's labels as coordinates."""

from pathlib import Path

import numpy as np
import xarray as xr

from partialpool.arrays import Floats
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.protocol import Engine
from partialpool.results import Sample

FORMAT_VERSION = 1
MOST_GROUP_VALUES = 10_000_000  # 80 MB; past it the file keeps a spread of the groups
_KINDS = {"diverging": bool, "tree_depth": np.int64, "n_steps": np.int64}


def _storable(name: str) -> str:
    """HDF5 reads a slash in a variable's name as a folder."""
    return name.replace("/", "∕")


def posterior_tree(engine: Engine, sample: Sample, seed: int) -> xr.DataTree:
    def by_chain(draws: Floats, *dims: str) -> tuple[tuple[str, ...], Floats]:
        return ("chain", "draw", *dims), draws.reshape(sample.chains, -1, *draws.shape[1:])

    count = len(sample.state[engine.population[0]])
    kept = np.sort(
        spread_of_units(engine, MOST_GROUP_VALUES // count // len(engine.model.estimands))
    )
    effects = engine.draw_units(sample.state, kept, np.random.default_rng([seed, *b"posterior"]))
    units = engine.units.iloc[kept]
    labels = {column: ("group", units[column].to_numpy()) for column in units}
    if "parent" in units:
        # An inner label is unique only within its parent, and a coordinate must be unique.
        qualified = (units["parent"] + " / " + units["group"]).where(
            units["level"] > 1, units["group"]
        )
        labels |= {"label": labels["group"], "group": ("group", qualified.to_numpy())}
    steps = {"chain": np.arange(sample.chains), "draw": np.arange(count // sample.chains)}
    posterior = xr.Dataset(
        {_storable(name): by_chain(sample.state[name]) for name in engine.population}
        | {_storable(name): by_chain(draws, "group") for name, draws in effects.items()},
        coords={**steps, **labels},
        attrs={
            "inference_library": "partialpool",
            "format_version": FORMAT_VERSION,
            "groups_in_data": len(engine.units),
            "groups_kept": len(kept),
        },
    )
    statistics = {
        name: by_chain(values.astype(_KINDS.get(name, np.float64)))
        for name, values in sample.statistics.items()
    }
    tree = {"posterior": posterior, "sample_stats": xr.Dataset(statistics, coords=steps)}
    return xr.DataTree.from_dict(tree)


def write_posterior(engine: Engine, sample: Sample, seed: int, path: Path) -> None:
    posterior_tree(engine, sample, seed).to_netcdf(path)
