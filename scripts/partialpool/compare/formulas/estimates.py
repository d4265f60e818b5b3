"""Each level's published quantities, and their shrinkage, from a normal fit of a formula."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from partialpool.arrays import Bools, Floats, blocks
from partialpool.compare.estimators.protocol import Summaries
from partialpool.compare.formulas.methods import Estimate
from partialpool.compare.formulas.variants import coefficient_probes
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.estimands import Average
from partialpool.engines.multilevel.normal_summaries import Given
from partialpool.engines.multilevel.publishing import Publisher
from partialpool.engines.multilevel.scales import Values
from partialpool.model.draws import LATENT
from partialpool.results import PROBABILITIES
from partialpool.tabulation import summarise_draws

LEVEL = "(the linear predictor)"  # its mean over the mix, which stands in for a mean outcome
_OPEN = 1.1  # a variance that grows by this factor with the population's is not from the data
_DRAWN_VALUES, _FEWEST_PAIRS, _MOST_PAIRS = 2_000_000, 100, 2000


def _averages(publisher: Publisher) -> dict[str, Average]:
    return publisher.averages | ({LEVEL: publisher.mix.level()} if publisher.supports else {})


def linear_moments(
    publisher: Publisher, mean: Floats, probes: Floats
) -> dict[str, tuple[Floats, Floats]]:
    """By level, the mean and variance of each quantity that is linear in the vector."""
    given = Given(publisher.engine, mean, probes)
    levels = publisher.mix.seen(given.raw[0], np.arange(publisher.mix.typical.count))
    means, variances = (own.reshape(-1, levels.count) for own in given.effects(publisher))
    found = dict(zip(publisher.raw_names, zip(means, variances, strict=True), strict=True))
    for name, average in _averages(publisher).items():
        means, variances = given.average(publisher, average, levels)
        found[name] = means[0], variances[0]
    return found


def _multipliers(df: float, probabilities: Floats) -> Floats:
    return np.asarray(ndtri(probabilities) if np.isinf(df) else stdtrit(df, probabilities))


def _by_draws(
    publisher: Publisher,
    estimate: Estimate,
    is_open: Bools,
    is_posterior: bool,
    draw_values: Callable[[Floats], Values] | None,
) -> Summaries:
    """Of the quantities that are not linear. The first draw is the estimate itself, and the others
    come in opposite pairs."""
    engine, layout, rng = publisher.engine, publisher.engine.layout, np.random.default_rng(0)
    pairs = int(np.clip(_DRAWN_VALUES / layout.size, _FEWEST_PAIRS, _MOST_PAIRS))
    noise = rng.standard_normal((1, pairs, layout.size))
    noise /= np.sqrt((noise**2).mean(axis=1, keepdims=True))
    if is_posterior:  # empirical Bayes takes the coefficients as known
        noise[..., layout.effect_count :] = 0
    noise[..., layout.places(publisher.position)[:, is_open]] = 0
    moves = estimate.normal.draw(np.pad(noise, ((0, 0), (1, 0), (0, 0))))[0][0]
    moves = moves[1:] - moves[0]
    if estimate.df > 0 and np.isfinite(estimate.df):  # stretch the normal's 95% limits to t's
        moves *= stdtrit(estimate.df, ndtr(1.96)) / 1.96
    vectors = estimate.mean + np.vstack([0 * moves[0], moves, -moves])
    vectors[:, layout.places(publisher.position)[:, is_open]] = 0
    if draw_values is None:
        state = engine.state_of(estimate.values, vectors[None])
    else:
        own = rng.standard_normal((pairs, len(engine.coordinates)))
        state = engine.state_of(draw_values(np.vstack([0 * own[0], own, -own])), vectors[:, None])
    found = {name: np.empty((len(is_open), 2 + len(PROBABILITIES))) for name in publisher.supports}
    units = np.arange(len(is_open))
    for block in blocks(len(units), len(vectors) * len(publisher.estimands), engine.draw_block):
        draws = publisher.publish(state, publisher.mix.seen(state[LATENT], units[block]))
        for name, rows in found.items():
            rows[block] = summarise_draws(draws[name][1:])
            # Other factors count by their spread, which their estimates alone would understate.
            if not is_posterior:
                rows[block, 0] = draws[name][0] if len(layout.terms) == 1 else rows[block, 4]
    return found


def summarise_estimate(
    publisher: Publisher,
    estimate: Estimate,
    is_posterior: bool = False,
    draw_values: Callable[[Floats], Values] | None = None,
) -> Summaries:
    """`draw_values` turns standard normals into scales, if doubt about those is to count."""
    moments = linear_moments(publisher, estimate.mean, estimate.probes)
    narrower = moments
    if estimate.narrower is not None:
        narrower = linear_moments(publisher, estimate.mean, estimate.narrower)
    is_open = {name: ~(own[1] <= _OPEN * narrower[name][1]) for name, own in moments.items()}
    found = {}
    for name, (mean, variance) in moments.items():
        sd = np.sqrt(variance.clip(0))
        limits = mean[:, None] + sd[:, None] * _multipliers(estimate.df, PROBABILITIES)
        found[name] = np.column_stack([mean, sd, limits])
    if publisher.supports:
        anywhere = np.asarray(np.any([is_open[n] for n in (LEVEL, *publisher.raw_names)], axis=0))
        found |= _by_draws(publisher, estimate, anywhere, is_posterior, draw_values)
        is_open |= dict.fromkeys(publisher.supports, anywhere)
    for name, rows in found.items():
        rows[is_open[name]] = np.nan
        if estimate.df <= 0:
            rows[:, 1:] = np.nan
    return found


def shrinkage(engine: Multilevel, values: Values, probes: Floats) -> list[dict[str, Floats]]:
    """By factor, quantity, node and level: the variance of the level's own part in the quantity,
    given the coefficients, over its variance in the population (Gelman and Pardoe 2006, "Bayesian
    measures of explained variance and pooling in multilevel models")."""
    layout, found = engine.layout, []
    probes = np.delete(probes, coefficient_probes(layout), axis=1)
    for at, publisher in enumerate(engine.standard.publishers):
        term, basis, mix = layout.terms[at], engine.scales.bases[at], publisher.mix
        moves = basis @ probes[..., layout.span(at)].reshape(*probes.shape[:2], term.width, -1)
        root = basis @ values.roots[at]
        each = np.eye(term.width)[..., None] * np.ones(term.levels)
        loadings = dict(zip(publisher.raw_names, each, strict=True))
        unit = replace(mix.typical, effects={at: each})
        for name, average in _averages(publisher).items():
            loadings[name] = np.asarray(average.of_effects(unit))
        shares = {
            name: (np.einsum("ksqm,qm->ksm", moves, own) ** 2).sum(axis=1)
            / ((root.mT @ own) ** 2).sum(axis=1)
            for name, own in loadings.items()
        }
        if publisher.supports:
            shares |= dict.fromkeys(publisher.supports, shares[LEVEL])
        # A quantity in which a level has no part of its own is wholly pooled.
        found.append({name: np.nan_to_num(own, nan=1).clip(0, 1) for name, own in shares.items()})
    return found
