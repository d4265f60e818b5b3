"""The Stan route of formulas. With measurements, NumPy draws the nested effects given the rest."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, evenly_spaced, map_blocks
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.gaussian import GaussianFormula
from partialpool.engines.multilevel.integration import compact
from partialpool.engines.multilevel.stan_data import StanLayout
from partialpool.engines.multilevel.tables import all_groups, summarise_groups
from partialpool.model.draws import LATENT, State
from partialpool.results import Tables
from partialpool.sampler.stan_run import Chains
from partialpool.sampler.tuning import Tuning, for_formula
from partialpool.tabulation import summarise_draws, summarise_population

_SPOTS = 50  # quantities of the groups whose draws are compared in full


def spot_units(engine: Multilevel) -> list[Ints]:
    """By factor."""
    count = sum(len(panel.model.estimands) for panel in engine.panels)
    return [spread_of_units(panel, max(3, _SPOTS // count)) for panel in engine.panels]


def spot_places(engine: Multilevel) -> Ints:
    """Of their raw effects."""
    units = enumerate(spot_units(engine))
    return np.concatenate([engine.layout.places(at)[:, own].ravel() for at, own in units])


def spot_rows(engine: Multilevel, state: State, raw: Floats) -> tuple[Ints, Floats]:
    """Some rows of groups.csv, and their draws. `raw` has those of the raw effects among them."""
    rows, draws, start = [], [], 0
    for panel, units in zip(engine.panels, spot_units(engine), strict=True):
        found = list(panel.draw_units(state, units, np.random.default_rng(0)).values())
        width = len(panel.model.groups.columns)
        own, raw = np.hsplit(raw, [width * len(units)])
        draws += [own, *found[width:]]
        rows += [start + k * panel.data.group_count + units for k in range(len(found))]
        start += len(found) * panel.data.group_count
    return np.concatenate(rows), np.hstack(draws)


def summarise_formula(engine: Multilevel, state: State) -> Tables:
    groups = all_groups(engine, summarise_groups(engine, state, summarise_draws))
    return Tables(summarise_population(engine, state), groups)


class FormulaRun:
    def __init__(self, engine: Multilevel) -> None:
        self.engine, layout = engine, engine.layout
        self.stan = StanLayout(engine)
        self.sampled_count, self.written = self.stan.sampled_count, np.arange(layout.size)
        if isinstance(engine, GaussianFormula):
            self.written = np.union1d(layout.dense, spot_places(engine))
        scales = engine.scales
        self.names = engine.locations.names + scales.sds + scales.correlations + scales.own

    def data(self) -> dict[str, Any]:
        return self.stan.data(self.written)

    def tuning(self) -> Tuning:
        return for_formula(self.engine, self.sampled_count)

    def watched(self, chains: Chains) -> tuple[list[str], Floats]:
        chosen = evenly_spaced(len(self.written), 20 * bool(self.sampled_count))
        names = [f"standardised effect {self.written[at] + 1}" for at in chosen]
        return self.names + names, np.hstack([chains["hyper"], chains["latent"][:, chosen]])

    def collect(
        self, chains: Chains, seed: int, cores: int
    ) -> tuple[State, Tables, Ints, Floats, int]:
        engine, layout, latent = self.engine, self.engine.layout, chains["latent"]
        dense, spots = self.written.searchsorted(layout.dense), spot_places(engine)

        def raw_effects(block: slice) -> tuple[Floats, Floats]:
            stans = vectors = np.zeros((block.stop - block.start, layout.size))
            stans[:, self.written] = latent[block]
            if isinstance(engine, GaussianFormula):
                rng = np.random.default_rng([seed, block.start, *b"groups"])
                nodes = chains["free"][block] - engine.scales.origin
                vectors = engine.completed(nodes, latent[block][:, dense], rng)
            whole, own = (engine.published_vector(v)[0] for v in (vectors, stans))
            return compact(whole, len(latent)), own[:, spots]

        parts = map_blocks(raw_effects, blocks(len(latent), layout.size * 4), cores)
        raw, stans = (np.vstack(own) for own in zip(*parts, strict=True))
        hyper = dict(zip(self.names, chains["hyper"].T.copy(), strict=True))
        state = {name: hyper[name] for name in engine.population} | {LATENT: raw}
        return state, summarise_formula(engine, state), *spot_rows(engine, state, stans), len(raw)
