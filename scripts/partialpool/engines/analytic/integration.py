"""The choice between a lattice and importance sampling for the hyperparameters' posterior."""

from contextlib import suppress

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.analytic.mixture import Moments, moments
from partialpool.engines.analytic.tails import Tails, probe_tails, require_falling
from partialpool.engines.protocol import Engine, log_density_of
from partialpool.integrate import importance, quadrature
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.lattice import TooManyNodesError
from partialpool.integrate.modes import Mode, find_modes
from partialpool.results import Quadrature

Integration = quadrature.RefinedLattice | importance.ImportanceSample

_MOST_BEFORE_SAMPLING = 80_000
_GOOD_ENOUGH = 0.003, 0.012  # for a lattice and for sampling: well within what verification allows
_EDGE_SHARE = 2e-3
_NODE_SHARE = 0.02
_LATTICE_NODES = {1: 100, 2: 2_000, 3: 10_000, 4: 60_000}  # typically, over all refinements


def hyperparameters_at(engine: Engine, nodes: Floats) -> dict[str, Conditional]:
    with np.errstate(all="ignore"):
        return engine.hyperparameters(nodes)


def settled_moments(rule: Quadrature, quantity: Conditional, found: Moments) -> tuple[float, float]:
    """The mean and sd, or NaN for one whose integrand is still large at the lattice's edge.

    Such a moment rests on a tail that runs in none of the directions that tails.py probes. The
    tail of a Poisson model's `rate` is one, when `shape` is small. Among random nodes, the sign is
    that a single one makes up much of the moment.
    """
    mean, sd = float(found.mean[0]), float(found.sd[0])
    with np.errstate(all="ignore"):
        size = np.hypot(
            quantity.mean - quantity.mean[rule.weights.argmax()], quantity.variance**0.5
        )
        terms = rule.weights[:, None] * size ** [1, 2]
        shares = terms / terms.sum(axis=0)
    if rule.edge is None:
        # Without a settled sd, a mean from random nodes has no known error either.
        # Among few nodes, the furthest of even a short tail counts for some 20 typical ones.
        settled = np.full(2, shares.max() < max(_NODE_SHARE, 50 * np.median(rule.weights)))
    else:
        settled = shares[rule.edge].sum(axis=0) < max(
            _EDGE_SHARE, 100 * rule.weights[rule.edge].sum()
        )
    return mean if settled[0] else np.nan, sd if settled.all() else np.nan


def integrate_posterior(
    engine: Engine, rng: np.random.Generator, wanted: float | None = None, cores: int = 1
) -> tuple[Integration, Mode, Tails, Floats]:
    """Also returns a row per hyperparameter: 1 where its mean and sd exist, and NaN where not."""
    density = log_density_of(engine, cores)
    modes = find_modes(density, engine.coordinates)
    tails = probe_tails(density, engine.coordinates, modes[0])
    require_falling(engine, tails)
    at_tails = hyperparameters_at(engine, tails.nodes)
    growths = np.hstack([tails.growth(at_tails[name]) for name in engine.population])
    exists = tails.moments_of(at_tails[name] for name in engine.population)

    def watch(rule: Quadrature) -> tuple[Floats, Floats]:
        quantities = hyperparameters_at(engine, rule.nodes).values()
        found = [settled_moments(rule, q, moments(rule.weights, q)) for q in quantities]
        means, sds = (np.array(found) * exists).T
        return means, sds

    size = len(engine.coordinates)
    lattice_work = engine.cost * _LATTICE_NODES.get(size, 0) / engine.affordable
    # Standardised locations suit importance sampling, so there a stubborn lattice gives way to it.
    may_sample = size > 2 and any(coordinate.is_location for coordinate in engine.coordinates)

    def by_lattice() -> list[Integration]:
        most = _MOST_BEFORE_SAMPLING if may_sample else quadrature.MOST_NODES
        with suppress(TooManyNodesError):
            return [quadrature.integrate(density, modes, tails.tilts(growths), watch, wanted, most)]
        return []

    def by_sampling() -> list[Integration]:
        most = int(np.clip(engine.affordable / 4 / engine.cost, 2048, 65_536))
        # Quantiles in a long tail settle much later than means do. Where nodes are cheap, they get
        # many more than the means ask for.
        least = 0 if wanted else min(engine.affordable / 400 / engine.cost, 32_768)
        return [
            importance.integrate(
                density, importance.propose(density, modes[0]), most, rng, wanted, least
            )
        ]

    ways = (
        [by_lattice, by_sampling]
        if size <= 2 or (size <= 4 and lattice_work <= 1)
        else [by_sampling]
    )
    # With latent effects each node is dear, and sampling needs a tenth as many.
    if engine.latent_count and size > 2 and (size == 4 or lattice_work > 0.05):
        ways.reverse()
    found: list[Integration] = []
    for way in ways:
        found += way()
        if found and not (
            may_sample and found[0].error > max(wanted or 0, _GOOD_ENOUGH[way is by_sampling])
        ):
            break
    integration = min(found, key=lambda candidate: candidate.error)
    return integration, modes[0], tails, exists
