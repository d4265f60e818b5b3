"""A formula's parameters, drawn from their joint prior, and the true values that follow."""

from itertools import combinations
from typing import cast

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from partialpool import engines
from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.scales import Block
from partialpool.errors import UserError
from partialpool.model.design import Truth
from partialpool.model.draws import State
from partialpool.model.priors.density import draw_from_prior
from partialpool.model.priors.grammar import Prior

_TRIES = 200  # for drawn correlations to fit with given ones


def _positive_normal(mean: Floats, covariance: Floats, rng: np.random.Generator) -> Floats:
    """A normal vector given that every element is positive, by Gibbs sampling (Geweke 1991).

    Rejection would not do: 19 cut points come out in order about once in 10¹³ draws. The sweeps
    grow as the condition number of the gaps' covariance does, with the square of their number.
    """
    precision = np.linalg.inv(covariance)
    sds, values = np.diag(precision) ** -0.5, np.abs(mean)
    for uniforms in 1 - rng.random((50 + 5 * len(mean) ** 2, len(mean))):
        for k, sd in enumerate(sds):
            centre = values[k] - sd**2 * precision[k] @ (values - mean)
            values[k] = centre - sd * ndtri_exp(np.log(uniforms[k]) + log_ndtr(centre / sd))
    return np.asarray(values)


def _draw_locations(
    engine: Multilevel, given: dict[str, float], rng: np.random.Generator
) -> dict[str, float]:
    """Their prior is normal, but for the order of the cut points. It is taken given the others."""
    names, cuts, (rows, targets) = engine.locations.names, engine.locations.cuts, engine.prior_rows
    stated = [given[name] for name in cuts if name in given]
    if stated and (len(stated) < len(cuts) or (np.diff(stated) <= 0).any()):
        raise UserError(f"simulate.truth: give all of {', '.join(cuts)}, increasing, or none.")
    is_free = np.array([name not in given for name in names], dtype=bool)
    values = np.array([given.get(name, 0.0) for name in names], dtype=np.float64)
    # With rows = Q R, the free values are R⁻¹ (Q'b + noise).
    basis, triangle = np.linalg.qr(rows[:, is_free])
    root = np.linalg.inv(triangle)
    mean, noise = root @ basis.T @ (targets - rows @ values), rng.standard_normal(len(root))
    if len(cuts) > 1 and not stated:
        of_noise, at_mean = (np.diff(own[: len(cuts)], axis=0) for own in (root, mean))
        gaps = _positive_normal(at_mean, of_noise @ of_noise.T, rng)
        noise += np.linalg.lstsq(of_noise, gaps - at_mean - of_noise @ noise)[0]
    values[is_free] = mean + root @ noise
    return dict(zip(names, values.tolist(), strict=True))


def _draw_covariance(block: Block, priors: dict[str, Prior], rng: np.random.Generator) -> Floats:
    """Of the published effects. A Wishart matrix of size q with 2η + q − 1 degrees of freedom has
    LKJ(η) correlations (Barnard, McCulloch and Meng 2000)."""
    size = len(block.sds)
    shape = priors[block.correlations[0]].arguments[0] if block.correlations else 1
    # Bartlett's decomposition of that matrix.
    root = np.tril(rng.standard_normal((size, size)), -1)
    root += np.diag(np.sqrt(rng.chisquare(2 * shape + size - 1 - np.arange(size))))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    root *= [
        draw_from_prior(prior, "positive", 1, rng) if prior.proper else np.ones(1)
        for prior in map(priors.__getitem__, block.sds)
    ]
    root = block.uncentre @ root if priors[block.sds[0]].centred else root
    return root @ root.T


def _draw_block(
    block: Block, priors: dict[str, Prior], given: dict[str, float], rng: np.random.Generator
) -> dict[str, float]:
    """Given values replace the drawn ones, and correlations must then fit together."""
    pairs = list(combinations(range(len(block.sds)), 2))
    for _ in range(_TRIES):
        covariance = _draw_covariance(block, priors, rng)
        sds = np.sqrt(np.diag(covariance))
        matrix = covariance / np.outer(sds, sds)
        found = {name: given.get(name, sd) for name, sd in zip(block.sds, sds, strict=True)}
        for name, (a, b) in zip(block.correlations, pairs, strict=True):
            found[name] = matrix[a, b] = matrix[b, a] = given.get(name, matrix[a, b])
        if np.linalg.eigvalsh(matrix)[0] > -1e-12:
            return found
    stated = ", ".join(name for name in block.correlations if name in given)
    raise UserError(f"simulate.truth: no effects can have the correlations {stated} all at once.")


def draw_jointly(engine: Multilevel, given: dict[str, float], rng: np.random.Generator) -> State:
    """`given` is by parameter, and has every one whose prior is improper."""
    found = _draw_locations(engine, given, rng)
    for block in engine.scales.blocks:
        found |= _draw_block(block, engine.priors, given, rng)
    for name, prior in engine.priors.items():
        if name not in found:
            found[name] = (
                given[name] if name in given else draw_from_prior(prior, "positive", 1, rng)[0]
            )
    return {name: np.array([found[name]], dtype=np.float64) for name in engine.priors}


def true_values(engine: Multilevel, state: State) -> Truth:
    """Every row of population.csv and groups.csv. `state` is one draw, with the raw effects."""
    fresh = cast(Multilevel, engines.build(engine.data, engine.model))
    fresh.rough_state = state  # no posterior need be found to tell which rows are alike
    rng = np.random.default_rng(0)  # the state leaves nothing to draw
    with np.errstate(invalid="ignore"):  # shares of no variance at all
        population = {n: state[n] for n in fresh.population} | fresh.standard.overall(state)
    drawn = (p.draw_units(state, np.arange(p.data.group_count), rng) for p in fresh.panels)
    by_factor = tuple({name: values[0] for name, values in own.items()} for own in drawn)
    return Truth(
        {name: float(values[0]) for name, values in population.items()},
        by_factor[engine.model.lead],
        by_factor,
    )
