"""Simulation-based calibration: the rank of the truth among a route's posterior draws.

When the truth comes from the priors and the data from the model, the truth is itself a draw from
the posterior, so its rank among a correct route's draws is uniform.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.arrays import Floats, Ints, blocks, evenly_spaced
from partialpool.engines.analytic.integration import integrate_posterior
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.solution import posterior_draws
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.errors import UserError
from partialpool.model.draws import LATENT, Effects, State, stacked
from partialpool.model.simulation import draw_data, draw_truth
from partialpool.predict.scoring import row_log_likelihoods
from partialpool.sampler.sampling import sample, take_draws
from partialpool.sampler.settings import SamplerSettings
from partialpool.studies.improper import improper_advice
from partialpool.studies.ranks import DRAWS
from partialpool.studies.replicates import PRECISION, or_failure, replicate_rng

# Gives DRAWS nearly independent draws from the posterior.
Route = Callable[[Engine, np.random.Generator], State]

ROUTES = ("stan", "analytic")
_ONE_CHAIN = SamplerSettings(chains=1, draws=10 * DRAWS, warmup=150)


def analytic_route(engine: Engine, rng: np.random.Generator) -> State:
    if isinstance(engine, Multilevel):
        return posterior_draws(engine, DRAWS, rng, PRECISION)
    integration = integrate_posterior(engine, rng, PRECISION)[0]
    return engine.draw_state(integration.draw(DRAWS, rng), rng)


def stan_route(executable: Path, engine: Engine, rng: np.random.Generator) -> State:
    state = sample(engine, executable, _ONE_CHAIN, int(rng.integers(2**31)), 1).state
    return take_draws(state, evenly_spaced(len(state[engine.population[0]]), DRAWS))


def both_routes(executable: Path) -> dict[str, Route]:
    return dict(zip(ROUTES, (partial(stan_route, executable), analytic_route), strict=True))


def frozen(engine: Engine) -> Engine:
    """With every prior written out, so that none follows the simulated data."""
    priors = {name: str(prior) for name, prior in engine.priors.items()}
    if advice := improper_advice(priors):
        raise UserError(advice)
    return engines.build(engine.data, replace(engine.model, priors=priors))


def panels_of(engine: Engine) -> Sequence[AnyEngine]:
    return engine.panels if isinstance(engine, Multilevel) else [engine]


def watched_units(engine: AnyEngine) -> Ints:
    """The groups with the least, the most and the median data, after two parents if any."""
    parents, sizes = len(engine.data.parent_labels), engine.unit_statistics()[:, 0]
    outer, inner = (part.argsort(kind="stable") for part in (sizes[:parents], sizes[parents:]))
    groups = inner[[0, -1, len(inner) // 2][: len(inner)]]
    return np.append(outer[evenly_spaced(parents, 2)], parents + groups)


def rank_among(truth: Floats, draws: Floats, rng: np.random.Generator) -> Ints:
    """For each column, from 0 to the number of draws. Ties are broken at random."""
    if np.isnan(draws).any() or np.isnan(truth).any():
        raise UserError("Some draws are not numbers.")
    ties = (draws == truth).sum(axis=0)
    return np.asarray((draws < truth).sum(axis=0) + rng.integers(ties + 1), dtype=np.int64)


def _quantities(engine: Engine, state: State, effects: Effects, units: list[Ints]) -> Floats:
    """`effects` are as `draw_cases` gives them, and `units` has the watched ones of each panel."""
    hyper = stacked(state, list(engine.priors))
    likelihoods = [
        row_log_likelihoods(
            engine, take_draws(state, block), take_draws(effects, block), engine.data
        ).sum(axis=1)
        for block in blocks(len(hyper), engine.data.row_count)
    ]
    if isinstance(engine, Multilevel):
        whole, rng = state | effects, np.random.default_rng(0)  # which leaves nothing to draw
        pairs = zip(engine.panels, units, strict=True)
        watched = [v for panel, own in pairs for v in panel.draw_units(whole, own, rng).values()]
    else:
        watched = [effects[term.name][:, units[0]] for term in engine.model.estimands]
    return np.column_stack([hyper, *watched, np.concatenate(likelihoods)])


def _unit_labels(panel: AnyEngine, units: Ints, named: bool) -> list[pd.DataFrame]:
    watched = panel.units.iloc[units].drop(columns="level", errors="ignore")
    if not named:
        outer = np.count_nonzero(units < len(panel.data.parent_labels))
        places = ["smallest parent", "largest parent"][:outer]
        places += ["smallest", "largest", "median"][: len(units) - outer]
        watched = watched.drop(columns="parent", errors="ignore").assign(group=places)
    return [watched.assign(parameter=term.name) for term in panel.model.estimands]


def _labels(design: Engine, units: list[Ints], named: bool) -> pd.DataFrame:
    pairs = zip(panels_of(design), units, strict=True)
    parts = [
        pd.DataFrame({"parameter": list(design.priors)}),
        *(part for panel, own in pairs for part in _unit_labels(panel, own, named)),
        pd.DataFrame({"parameter": ["log_likelihood"]}),
    ]
    return pd.concat(parts, ignore_index=True).fillna("")


def calibrate_once(
    design: Engine, routes: Mapping[str, Route], seed: int, number: int, named: bool = True
) -> pd.DataFrame:
    """Each route's ranks on one data set, drawn on the rows of a `frozen` engine.

    Unless `named`, groups go by their size, so that ranks from several designs can be pooled.
    """
    units = list(map(watched_units, panels_of(design)))

    def ranks(route: Route) -> pd.DataFrame:
        rng = replicate_rng(seed, "calibrate", number)  # afresh, so each route gets the same data
        truth = draw_truth(design, {}, rng)
        data, true_effects = draw_data(design, truth, rng)
        engine = engines.build(data, design.model)
        state = route(engine, rng)
        if isinstance(engine, Multilevel):
            effects = {LATENT: state[LATENT]}
        else:
            effects = engine.draw_units(state, np.arange(len(engine.units)), rng)
        with np.errstate(all="ignore"):
            true = _quantities(engine, truth, true_effects, units)[0]
            drawn = _quantities(engine, state, effects, units)
        return _labels(design, units, named).assign(rank=rank_among(true, drawn, rng))

    parts = [or_failure(partial(ranks, route)).assign(route=name) for name, route in routes.items()]
    return pd.concat(parts, ignore_index=True).assign(replicate=number)
