"""Integrating over a formula's scales, and drawing whole weighted samples of its posterior."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
lazy from scipy.stats import qmc

from partialpool.arrays import Floats, blocks, map_blocks
from partialpool.engines.analytic.integration import Integration
from partialpool.engines.multilevel.core import Multilevel
from partialpool.integrate import importance, quadrature
from partialpool.integrate.adaptive import adapt, effective_share
from partialpool.integrate.evaluation import in_blocks
from partialpool.integrate.importance import REPLICATES, ImportanceSample, standard_error
from partialpool.integrate.lattice import TooManyNodesError
from partialpool.model.draws import LATENT, State

_WORK = 2e8  # nodes × cost: some seconds
_LATTICE_NODES = {1: 100, 2: 2_000, 3: 20_000}  # typically, over all refinements
_LATTICE_ERROR = 0.002
# Of a weighted sample, in posterior sds: what is sought, and what will do once that gets dear.
_WANTED, _TOLERABLE = 0.007, 0.016
_MOST_DRAWS, _MOST_VALUES = 131_072, 400_000_000
_FAIR_SHARE, _POOR_SHARE = 0.06, 0.01  # of the draws, that their weights are worth
_SINGLE_PRECISION_FROM = 20_000_000


def compact(raw: Floats, draws: int) -> Floats:
    """Raw effects in single precision, if so many draws of them would fill much memory."""
    return raw.astype(np.float32) if draws * raw.shape[1] > _SINGLE_PRECISION_FROM else raw


def _as_published(engine: Multilevel, nodes: Floats) -> Floats:
    """The scale on which errors are measured. The log of an sd has a long tail towards 0, and the
    inverse tanh of a correlation two, but what is published has none there."""
    is_scale = [coordinate.is_scale for coordinate in engine.coordinates]
    ratios = np.exp((nodes - engine.modes[0].position).clip(max=300))
    return np.where(is_scale, np.log1p(ratios), np.tanh(nodes))


def _proposal(engine: Multilevel, rng: np.random.Generator, cores: int) -> importance.Proposal:
    size = len(engine.coordinates)
    budget = int(np.clip(_WORK / engine.density_cost, 100 * size**2 * (size > 4), 65_536))
    density = in_blocks(engine.log_density, engine.density_cost, cores)
    return adapt(density, engine.modes[0], len(engine.scales.sds), budget, rng)


def integrate_scales(
    engine: Multilevel,
    tilts: Floats | None,
    rng: np.random.Generator,
    wanted: float | None,
    cores: int,
) -> Integration:
    """For an engine whose density is exact."""
    density, size = (
        in_blocks(engine.log_density, engine.density_cost, cores),
        len(engine.coordinates),
    )
    affordable = _WORK / engine.density_cost
    if affordable > _LATTICE_NODES.get(size, np.inf):
        goal = wanted or (1e-5 if size < 3 else 5e-4)
        with suppress(TooManyNodesError):
            found = quadrature.integrate(density, engine.modes, tilts, None, goal, 60_000)
            if found.error <= max(goal, _LATTICE_ERROR):
                return found
    most = int(np.clip(affordable, 512, 32_768))
    least = 0 if wanted else min(affordable / 4, 16_384)
    proposal, scale = _proposal(engine, rng, cores), partial(_as_published, engine)
    return importance.integrate(density, proposal, most, rng, wanted, least, scale)


@dataclass(frozen=True)
class WeightedSample:
    integration: ImportanceSample  # with a node for each draw
    state: State

    def resampled(self, count: int, rng: np.random.Generator) -> State:
        weights = self.integration.rule.weights
        chosen = rng.choice(len(weights), count, p=weights)
        return {name: values[chosen] for name, values in self.state.items()}


def draw_weighted(
    engine: Multilevel, rng: np.random.Generator, wanted: float | None = None, cores: int = 1
) -> WeightedSample:
    """If the first sample falls short, the proposal learns from it and a fresh one is drawn."""
    proposal = _proposal(engine, rng, cores)
    found, is_enough = _draw_from(proposal, engine, rng, wanted, cores)
    if is_enough or not np.isfinite(found.integration.log_weights.max()):
        return found
    proposal = proposal.refitted(found.integration.rule)
    del found  # it may fill much memory
    return _draw_from(proposal, engine, rng, wanted, cores)[0]


def _draw_from(
    proposal: importance.Proposal,
    engine: Multilevel,
    rng: np.random.Generator,
    wanted: float | None,
    cores: int,
) -> tuple[WeightedSample, bool]:
    """Also whether its error is small and its weights are even."""
    size = len(engine.coordinates)
    streams = [qmc.Sobol(proposal.dimensions, rng=rng) for _ in range(REPLICATES)]
    # Many scales need many nodes, and a large dense part makes a node far dearer than a draw.
    dense = len(engine.layout.dense)
    each = 64 if dense > 500 else 16 if dense > 100 else 8 if size <= 3 else 4 if dense > 20 else 2
    count = max(16, (128 if wanted else 512) // each)
    most = min(_MOST_DRAWS, _MOST_VALUES // engine.layout.size)
    affordable = 10 * _WORK / (engine.density_cost / each + 8 * engine.terms_of_a_draw) / 4
    nodes, log_weights = np.empty((REPLICATES, 0, size)), np.empty((REPLICATES, 0))
    states: list[State] = []
    while True:
        fresh, log_proposal = proposal.transform(np.vstack([s.random(count) for s in streams]))
        seed = int(rng.integers(2**63))

        def draw(block: slice, fresh: Floats = fresh, seed: int = seed) -> tuple[State, Floats]:
            found = engine.weighted_draws(
                fresh[block], each, np.random.default_rng([seed, block.start])
            )
            return found.state | {LATENT: compact(found.state[LATENT], 16_384)}, found.log_weights

        with np.errstate(all="ignore"):
            parts = map_blocks(
                draw,
                blocks(len(fresh), max(engine.density_cost // 4, each * engine.terms_of_a_draw)),
                cores,
            )
        weights = np.concatenate([own for _, own in parts]) - log_proposal.repeat(each)
        weights[~np.isfinite(weights)] = -np.inf
        states += [own for own, _ in parts]
        nodes = np.hstack([nodes, fresh.repeat(each, axis=0).reshape(REPLICATES, -1, size)])
        log_weights = np.hstack([log_weights, weights.reshape(REPLICATES, -1)])
        share, total = effective_share(log_weights), log_weights.size
        error = max(
            standard_error(_as_published(engine, nodes), log_weights), (share * total + 1) ** -0.5
        )
        goal = wanted or (_WANTED if total < min(affordable, 32_768) else _TOLERABLE)
        is_even = np.exp(log_weights.max() - np.logaddexp.reduce(log_weights.ravel())) < 0.008
        is_enough = error <= goal and bool(wanted or (is_even and share > _FAIR_SHARE))
        if is_enough or total >= most or (share < _POOR_SHARE and total >= 16_384):
            break
    # The draws came batch after batch, and the weights are held replicate after replicate.
    order = np.arange(total).reshape(-1, REPLICATES, count * each).transpose(1, 0, 2).ravel()
    # A node far out in a tail may overflow. It has no weight, so any other draw can stand there.
    flat = log_weights.ravel()
    order = np.where(flat > flat.max() - 200, order, order[flat.argmax()])
    state = {
        name: np.concatenate([own.pop(name) for own in states])[order] for name in list(states[0])
    }
    return WeightedSample(ImportanceSample(nodes, log_weights, error), state), is_enough
