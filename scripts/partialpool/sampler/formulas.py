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
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.stan_run import Chains
from partialpool.tabulation import summarise_draws, summarise_population

_SPOTS = 50  # quantities of the groups whose draws are compared in full
_MANY_SAMPLED, _PINNED = 100, 0.35  # the second is a posterior sd, of the log of an sd
_CHEAP = 2_000  # numbers in a gradient, up to which the default is more draws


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

    def settings(self, asked: SamplerSettings) -> dict[str, Any]:
        engine, layout = self.engine, self.engine.layout
        size = len(engine.coordinates) + self.sampled_count
        is_cheap = size <= 3 and layout.size * size < _CHEAP
        levels = min(term.levels / term.width for term in layout.terms)
        # Where the data pin the sds down, the standardised posterior is so near to normal that
        # learning a metric only adds noise, and it has no corner that needs short steps.
        doubt = np.sqrt(np.diag(engine.modes[0].covariance))[: len(engine.scales.sds)].max()
        is_standard = levels > 10 and self.sampled_count >= _MANY_SAMPLED and doubt < _PINNED
        # Few levels leave their covariance long tails and narrow corners.
        adapt_delta = 0.8 if levels > 30 else 0.9 if levels > 5 else 0.95
        warmup = 400 if len(engine.coordinates) > 6 else 250
        if is_standard:
            adapt_delta, warmup = 0.65 if levels > 20 else 0.8, 100
        return {
            "chains": asked.chains,
            "draws": asked.draws or (2500 if is_cheap else 1000),
            "warmup": warmup if asked.warmup is None else asked.warmup,
            "adapt_delta": asked.adapt_delta or adapt_delta,
            "max_treedepth": 10,
            "metric": "unit_e" if is_standard else "dense_e" if size <= 25 else "diag_e",
        }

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
