"""Randomised quasi-Monte Carlo importance sampling, for too many coordinates for a lattice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import softmax
lazy from scipy.interpolate import PchipInterpolator
lazy from scipy.ndimage import gaussian_filter1d
lazy from scipy.stats import qmc

from partialpool.arrays import Floats
from partialpool.integrate.conditionals import Point
from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.modes import Mode
from partialpool.results import Accuracy, Quadrature

REPLICATES = 8  # independent scramblings, whose spread gives the error
_WANTED = 0.002  # standard error, in posterior sds
_TOLERABLE, _OVERRUN = 0.012, 8  # a larger error may cost this many times the nodes, not the fit
_KNOTS = 3 * np.sinh(np.linspace(-8, 8, 33) / 3)
_FINE = 3 * np.sinh(np.linspace(-8, 8, 2049) / 3)
_SMOOTHING = 64  # cells of _FINE: half an sd near the mode, and more in the tails


class Proposal(Protocol):
    @property
    def dimensions(self) -> int:
        """The uniforms that a node takes."""

    def transform(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Nodes, and the log of the proposal's density at them."""

    def refitted(self, sample: Quadrature) -> Proposal:
        """One that has learnt from a weighted sample."""


@dataclass(frozen=True)
class Slices:
    """A product of one-dimensional densities along the axes that whiten the posterior.

    Each copies the posterior's slice through its mode along that axis, with heavier tails.
    """

    centre: Floats
    factor: Floats
    masses: Floats  # (axes, cells of _FINE)

    @property
    def dimensions(self) -> int:
        return len(self.centre)

    def transform(self, uniforms: Floats) -> tuple[Floats, Floats]:
        z, log_density = np.empty_like(uniforms), np.zeros(len(uniforms))
        for axis, masses in enumerate(self.masses):
            z[:, axis] = np.interp(uniforms[:, axis], np.append(0, masses.cumsum()), _FINE)
            cell = (np.searchsorted(_FINE, z[:, axis]) - 1).clip(0, len(masses) - 1)
            log_density += np.log(masses[cell] / np.diff(_FINE)[cell])
        return self.centre + z @ self.factor.T, log_density

    def refitted(self, sample: Quadrature) -> Slices:
        """Half this, and half the sample's smoothed margins, which hold tails that slices miss."""
        z = np.linalg.solve(self.factor, (sample.nodes - self.centre).T)
        margins = np.array([np.histogram(row, _FINE, weights=sample.weights)[0] for row in z])
        masses = self.masses + gaussian_filter1d(margins, _SMOOTHING)
        return replace(self, masses=masses / masses.sum(axis=1, keepdims=True))


def propose(density: LogDensity, mode: Mode) -> Slices:
    factor = np.linalg.cholesky(mode.covariance).astype(np.float64)
    size = len(factor)
    slices = density((mode.position + _KNOTS[:, None, None] * factor.T).reshape(-1, size))
    slices = np.maximum(slices.reshape(-1, size) - mode.height, -200)
    # Interpolating the signed root of the fall is exact for a normal slice.
    roots = np.sign(_KNOTS)[:, None] * np.sqrt(slices.max(axis=0) - slices)
    fall = PchipInterpolator(_KNOTS, roots)((_FINE[1:] + _FINE[:-1]) / 2).T ** 2
    masses = np.exp(-fall / (1 + 0.6 / np.sqrt(size))) + 0.02 / size * np.exp(-fall / 6)
    masses = masses * np.diff(_FINE)
    return Slices(mode.position, factor, masses / masses.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class ImportanceSample:
    nodes: Floats  # (replicates, each, coordinates)
    log_weights: Floats  # (replicates, each)
    error: float

    @cached_property
    def rule(self) -> Quadrature:
        return Quadrature(
            self.nodes.reshape(-1, self.nodes.shape[-1]), softmax(self.log_weights.ravel())
        )

    @property
    def cheaper_rule(self) -> Quadrature:
        return self.rule

    def cdf_of(self, quantity: Point) -> Callable[[Floats], Floats]:
        order = quantity.mean[:, 0].argsort()
        weights = self.rule.weights[order]
        return lambda x: np.interp(x, quantity.mean[order, 0], weights.cumsum() - weights / 2)

    @property
    def check_rule(self) -> Quadrature:
        return self.rule

    def cdf_error(self, at_check_rule: Point, x: Floats, found: Floats) -> float:
        values = at_check_rule.mean.reshape(REPLICATES, -1, 1)
        each = (softmax(self.log_weights, axis=1)[..., None] * (values <= x)).sum(axis=1)
        # Pooled over the quantiles, on the scale of the median's error.
        variances = each.var(axis=0, ddof=1) / (4 * found * (1 - found))
        return float(np.sqrt(variances.mean() / REPLICATES))

    def accuracy(self, error: float, cdf_error: float) -> Accuracy:
        weights = self.rule.weights
        share = float(1 / (weights @ weights) / len(weights))
        total = float(np.hypot(error, self.error))
        return Accuracy("importance sampling", len(weights), total, cdf_error, weights.max(), share)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.rule.nodes[rng.choice(len(self.rule.weights), count, p=self.rule.weights)]


def standard_error(nodes: Floats, log_weights: Floats) -> float:
    """The largest among the coordinates' means and sds, in sds."""
    summaries = []
    for replicate, weights in zip(nodes, softmax(log_weights, axis=1), strict=True):
        mean = weights @ replicate
        sd = np.sqrt(weights @ (replicate - mean) ** 2)
        summaries.append([np.append(mean, sd), np.append(sd, sd)])
    values, units = np.array(summaries).transpose(1, 0, 2)
    return float(np.nanmax(values.std(axis=0, ddof=1) / units.mean(axis=0)) / np.sqrt(REPLICATES))


def integrate(
    density: LogDensity,
    proposal: Proposal,
    most: int,
    rng: np.random.Generator,
    wanted: float | None = None,
    least: float = 0,
    scale: Callable[[Floats], Floats] = np.asarray,
) -> ImportanceSample:
    """Double the nodes until there are `least` and the error is small, or there are `most`.

    If those leave a large error, they refit the proposal, and the sampling starts again. The error
    is measured on this `scale` of the nodes.
    """
    size = proposal.transform(np.full((1, proposal.dimensions), 0.5))[0].shape[1]
    streams = [qmc.Sobol(proposal.dimensions, rng=rng) for _ in range(REPLICATES)]
    nodes, log_weights = np.empty((REPLICATES, 0, size)), np.empty((REPLICATES, 0))
    is_refitted = False
    while True:
        count = max(64 if wanted or most < 2048 else 256, nodes.shape[1])
        fresh, log_proposal = proposal.transform(np.vstack([s.random(count) for s in streams]))
        nodes = np.hstack([nodes, fresh.reshape(REPLICATES, count, size)])
        fresh_weights = (density(fresh) - log_proposal).reshape(REPLICATES, count)
        log_weights = np.hstack([log_weights, fresh_weights])
        error = standard_error(scale(nodes), log_weights)
        allowed = most * (1 if error <= _TOLERABLE else _OVERRUN)
        is_enough = error <= (wanted or _WANTED) and 2 * log_weights.size > least
        if is_enough or 2 * log_weights.size > allowed:
            return ImportanceSample(nodes, log_weights, error)
        is_spent = 2 * log_weights.size > most and np.isfinite(log_weights.max())
        if is_spent and not is_refitted and error > _TOLERABLE:
            proposal = proposal.refitted(ImportanceSample(nodes, log_weights, error).rule)
            streams = [stream.reset() for stream in streams]
            nodes, log_weights, is_refitted = nodes[:, :0], log_weights[:, :0], True
