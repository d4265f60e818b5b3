"""A proposal for importance sampling that is fitted to the posterior, for shapes far from normal.

Each coordinate is first warped so that its posterior is nearly standard normal. A mixture of
Student's distributions is then fitted to the weighted points by expectation-maximisation, and the
next round draws from it (Cappé et al. 2008, "Adaptive importance sampling in general mixture
classes"). Weights too uneven to learn from are tempered, so the proposal gets there in steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, gammaln, logsumexp, ndtr, ndtri, softmax
lazy from scipy.stats import qmc

from partialpool.arrays import Floats
from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.importance import Proposal, propose
from partialpool.integrate.modes import Mode
from partialpool.results import Quadrature

_SCORES = np.linspace(-2.4, 2.4, 9)  # the warp's knots
_STEP, _FAR = _SCORES[1] - _SCORES[0], 1e4
_PLACES = np.r_[-_FAR, _SCORES[0] - _STEP, _SCORES, _FAR]
# Near 0 an sd's likelihood is level, so its log has an exponential tail. The first rounds can miss
# that, so the steps below the knots are never shorter than this. The first of them grows at most
# fourfold, or a well determined sd would get next to no points in its real tail.
_SD_TAIL, _MOST_GROWTH = 2.0, 4
_WIDE_SHARE, _WIDE_DF = 0.04, 3.0  # a component that keeps the weights bounded in the tails
_MOST_COMPONENTS, _MOST_ROUNDS = 5, 10
_GOOD_SHARE, _LEAST_SHARE = 0.5, 0.08  # weights that are worth less than the second are tempered


def effective_share(log_weights: Floats) -> float:
    weights = softmax(log_weights.ravel())
    return float(np.nan_to_num(1 / (weights @ weights) / len(weights)))


@dataclass(frozen=True)
class Mixture:
    knots: Floats  # by coordinate: its values at _PLACES
    shares: Floats
    means: Floats
    roots: Floats  # lower Cholesky factors
    dfs: Floats
    sds: int  # the leading coordinates that are the logs of sds

    @property
    def dimensions(self) -> int:
        return len(self.knots) + 2

    def transform(self, uniforms: Floats) -> tuple[Floats, Floats]:
        uniforms = uniforms.clip(1e-12, 1 - 1e-12)
        which, size = self.shares.cumsum()[:-1].searchsorted(uniforms[:, 0]), len(self.knots)
        radii = np.sqrt(self.dfs[which] / chdtri(self.dfs[which], uniforms[:, -1]))
        scores = ndtri(uniforms[:, 1:-1]) * radii[:, None]
        for number, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            scores[which == number] = mean + scores[which == number] @ root.T
        squares, volumes = _distances(scores, self.means, self.roots)
        half = (self.dfs + size) / 2
        parts = gammaln(half) - gammaln(self.dfs / 2) - size / 2 * np.log(self.dfs) - volumes
        density = logsumexp(parts - half * np.log1p(squares / self.dfs), axis=1, b=self.shares)
        for values, knots in zip(scores.T, self.knots, strict=True):
            slopes = np.diff(knots) / np.diff(_PLACES)
            density -= np.log(slopes)[_PLACES[1:-1].searchsorted(values)]
            values[:] = np.interp(values, _PLACES, knots)
        return scores, density

    def refitted(self, sample: Quadrature) -> Mixture:
        """From a large sample, which can show a thin ridge that the rounds of `adapt` missed."""
        kept = sample.weights > 0
        weights = _tempered(np.log(sample.weights[kept]), _LEAST_SHARE)
        return _fit(sample.nodes[kept], weights, self.sds, np.random.default_rng(0))


def _distances(points: Floats, means: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """By point and component, the squared Mahalanobis distance; and each one's log volume."""
    whitened = (points - means[:, None]) @ np.linalg.inv(roots).mT
    return (whitened**2).sum(axis=2).T, np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)


def _knots(values: Floats, weights: Floats, is_sd: bool) -> Floats:
    order = values.argsort()
    found = np.interp(ndtr(_SCORES), weights[order].cumsum() - weights[order] / 2, values[order])
    gaps = np.diff(found)
    gaps = np.convolve(np.pad(gaps, 1, mode="edge"), [0.2, 0.6, 0.2], "valid") + 1e-12
    found = np.append(0, gaps.cumsum()) - gaps[: len(gaps) // 2].sum() + found[len(gaps) // 2]
    reach = (_FAR - _SCORES[-1]) / _STEP
    below = max(gaps[0], _SD_TAIL * is_sd)
    first = found[0] - min(below, _MOST_GROWTH * gaps[0])
    return np.asarray(
        np.r_[first - below * (reach - 1), first, found, found[-1] + gaps[-1] * reach]
    )


def _fit(nodes: Floats, weights: Floats, sds: int, rng: np.random.Generator) -> Mixture:
    size, effective = nodes.shape[1], 1 / (weights @ weights)
    knots = np.array([_knots(values, weights, at < sds) for at, values in enumerate(nodes.T)])
    scores = np.column_stack(
        [np.interp(x, k, _PLACES) for x, k in zip(nodes.T, knots, strict=True)]
    )
    whole = np.atleast_2d(np.cov(scores.T, aweights=weights)) + 1e-6 * np.eye(size)
    count = int(np.clip(effective / (3 * size * (size + 3)), 1, _MOST_COMPONENTS))
    means = scores[rng.choice(len(scores), count, replace=False, p=weights)]
    roots, shares = np.tile(np.linalg.cholesky(whole), (count, 1, 1)), np.full(count, 1 / count)
    for _ in range(1 if count == 1 else 25):
        squares, volumes = _distances(scores, means, roots)
        own = softmax(np.log(shares) - volumes - squares / 2, axis=1) * weights[:, None] + 1e-300
        shares = own.sum(axis=0)
        means = own.T @ scores / shares[:, None]
        deviations = scores - means[:, None]
        # As if each component also had a few points from the whole, so that none collapses.
        prior = size / effective
        spreads = (deviations * own.T[..., None]).mT @ deviations + prior * whole
        roots = np.linalg.cholesky(spreads / (shares + prior)[:, None, None])
    return Mixture(
        knots,
        np.append(shares / shares.sum() * (1 - _WIDE_SHARE), _WIDE_SHARE),
        np.vstack([means, weights @ scores]),
        np.vstack([roots, 1.3 * np.linalg.cholesky(whole)[None]]),
        np.append(np.full(count, 8.0 + size), _WIDE_DF),
        sds,
    )


def _tempered(log_weights: Floats, share: float) -> Floats:
    power = 1.0
    while power > 1e-3 and effective_share(power * log_weights) < share:
        power *= 0.8
    return np.asarray(softmax(power * log_weights))


def adapt(
    density: LogDensity, mode: Mode, sds: int, budget: int, rng: np.random.Generator
) -> Proposal:
    """The best that `budget` evaluations find, starting from slices through the mode. The
    first `sds` coordinates are the logs of sds."""
    size = len(mode.position)
    proposal: Proposal = propose(density, mode)
    count = min(2 ** int(np.log2(max(512, 40 * size**2))), 8192)
    count = min(count, 2 ** int(np.log2(max(budget, 1) / 4)))
    best, best_share, stalled = proposal, 0.0, 0
    rounds: list[tuple[Floats, Floats]] = []
    for _ in range(min(_MOST_ROUNDS, budget // max(count, 1)) if count >= 256 else 0):
        nodes, log_proposal = proposal.transform(
            qmc.Sobol(proposal.dimensions, rng=rng).random(count)
        )
        log_weights = density(nodes) - log_proposal
        share = effective_share(log_weights)
        stalled = 0 if share > 1.1 * best_share else stalled + 1
        # A later proposal has seen more of the posterior, so it wins unless it is clearly worse.
        if share > 0.7 * best_share:
            best = proposal
        best_share = max(best_share, share)
        is_good = share > _GOOD_SHARE or (stalled >= 2 and best_share > 0.2)
        # Slices can look good and yet miss where one sd falls to 0 and another takes its place.
        if (is_good and (rounds or (sds == 1 and share > 0.8))) or not share:
            break
        # Each round counts by what its weights are worth. Tempered ones are soon forgotten.
        worth = min(share, _LEAST_SHARE) ** 2 * max(share, _LEAST_SHARE)
        rounds = [*rounds[-3:], (nodes, _tempered(log_weights, _LEAST_SHARE) * worth)]
        weights = np.concatenate([own for _, own in rounds])
        proposal = _fit(np.vstack([own for own, _ in rounds]), weights / weights.sum(), sds, rng)
    return best
