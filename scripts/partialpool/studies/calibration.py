"""Simulation-based calibration: the rank of the truth among a route's posterior draws.

When the truth comes from the priors and the data from the model, the truth is itself a draw from
the posterior, so its rank among a correct route's draws is uniform.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.arrays import Floats, Ints, blocks, evenly_spaced
from partialpool.engines.analytic.integration import integrate_posterior
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.draws import Effects, State, stacked
from partialpool.model.simulation import draw_truth, resimulate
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


def watched_units(engine: Engine) -> Ints:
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


def _quantities(engine: Engine, state: State, effects: Effects, units: Ints) -> Floats:
    hyper = stacked(state, list(engine.priors))
    likelihoods = [
        row_log_likelihoods(
            engine, take_draws(state, block), take_draws(effects, block), engine.data
        ).sum(axis=1)
        for block in blocks(len(hyper), engine.data.row_count)
    ]
    watched = [effects[term.name][:, units] for term in engine.model.estimands]
    return np.column_stack([hyper, *watched, np.concatenate(likelihoods)])


def _labels(design: Engine, units: Ints, named: bool) -> pd.DataFrame:
    watched = design.units.iloc[units].drop(columns="level", errors="ignore")
    if not named:
        outer = np.count_nonzero(units < len(design.data.parent_labels))
        places = ["smallest parent", "largest parent"][:outer]
        watched = pd.DataFrame(
            {"group": places + ["smallest", "largest", "median"][: len(units) - outer]}
        )
    parts = [
        pd.DataFrame({"parameter": list(design.priors)}),
        *(watched.assign(parameter=term.name) for term in design.model.estimands),
        pd.DataFrame({"parameter": ["log_likelihood"]}),
    ]
    return pd.concat(parts, ignore_index=True).fillna("")


def calibrate_once(
    design: Engine, routes: Mapping[str, Route], seed: int, number: int, named: bool = True
) -> pd.DataFrame:
    """Each route's ranks on one data set, drawn on the rows of a `frozen` engine.

    Unless `named`, groups go by their size, so that ranks from several designs can be pooled.
    """
    units = watched_units(design)

    def ranks(route: Route) -> pd.DataFrame:
        rng = replicate_rng(seed, "calibrate", number)  # afresh, so each route gets the same data
        truth = draw_truth(design, {}, rng)
        engine = engines.build(resimulate(design, truth, rng), design.model)
        assert engine.data.truth is not None
        true_effects = {name: values[None] for name, values in engine.data.truth.groups.items()}
        state = route(engine, rng)
        effects = engine.draw_units(state, np.arange(len(engine.units)), rng)
        with np.errstate(all="ignore"):
            true = _quantities(engine, truth, true_effects, units)[0]
            drawn = _quantities(engine, state, effects, units)
        return _labels(design, units, named).assign(rank=rank_among(true, drawn, rng))

    parts = [or_failure(partial(ranks, route)).assign(route=name) for name, route in routes.items()]
    return pd.concat(parts, ignore_index=True).assign(replicate=number)
