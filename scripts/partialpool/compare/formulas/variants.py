"""A formula's rows fitted under other terms than the model's own.

The other estimators are all such variants. A factor whose sds are 0 is pooled completely, and one
whose sds are huge is not pooled at all. Arrays have an axis of K nodes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partialpool.arrays import Bools, Floats, Ints, blocks
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.gaussian import GaussianFormula
from partialpool.engines.multilevel.latent import LatentFormula
from partialpool.engines.multilevel.layout import Layout, Moments
from partialpool.engines.multilevel.scales import Values
from partialpool.engines.multilevel.sites import LogLikelihood, Sites, by_curvature, sweep
from partialpool.special import log_diagonal_sum

_DAMPING = 0.85
_MOST_SWEEPS, _MOST_STEPS = 20, 60
_RELEVANT = 15.0  # nodes this far below the best of their block need not settle
_TINY_VARIANCE = 1e-7  # with it, a sweep gives the sites the likelihood's own slope and curvature


@dataclass(frozen=True)
class Fit:
    normal: Elimination
    log_marginal: Floats  # but for terms that depend neither on the scales nor on the rows kept


def centre_of(normal: Elimination) -> tuple[Floats, Floats]:
    """The mean vector, then the same with each term's effects standardised."""
    found = normal.draw(np.zeros((len(normal.sd), 1, normal.layout.size)))
    return found[0][:, 0], found[1][:, 0]


def coefficient_probes(layout: Layout) -> slice:
    """Those of `Elimination.probes` without which the coefficients are known."""
    return slice(len(layout.dense) - layout.fixed.shape[1], len(layout.dense))


def row_variances(layout: Layout, probes: Floats) -> Floats:
    found = np.zeros((len(probes), len(layout.fixed)))
    for block in blocks(probes.shape[1], found.size, 4_000_000):
        moves = layout.linear(probes[:, block])
        found += np.einsum("ksn,ksn->kn", moves, moves)
    return found


@dataclass
class Variant(ABC):
    engine: Multilevel
    prior: Floats  # of the coefficients: see `Multilevel.prior_moments`
    base: Floats  # a vector that is taken as given; the fit is of what is to be added to it
    kept: Bools  # by row of the layout
    # Whether the coefficients are at their maximum and known (ML), or integrated out (REML).
    maximises: bool = False

    @abstractmethod
    def fit(self, values: Values) -> Fit: ...

    @abstractmethod
    def terms(self, values: Values, fit: Fit, mean: Floats, variance: Floats) -> RowTerms:
        """Given the mean and variance of each row's linear predictor in that fit."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """Roughly, the numbers that `fit` works through for each node."""

    @property
    @abstractmethod
    def row_of(self) -> Ints:
        """For each row of the data, the row of the layout that it is part of."""

    def probes(self, normal: Elimination) -> tuple[Floats, Floats]:
        mean, probes = normal.probes()
        if self.maximises:
            probes[:, coefficient_probes(normal.layout)] = 0
        return mean, probes

    def _of_coefficients(self, normal: Elimination) -> Floats | float:
        """What turns the integral over the coefficients into the maximum, if that is wanted."""
        if not self.maximises:
            return 0.0
        own = coefficient_probes(normal.layout)
        return log_diagonal_sum(normal.lower[:, own, own] / normal.sd[:, None, None])


@dataclass(frozen=True)
class RowTerms:
    """Each row's normal site (sites.py), written about the mean η̂ of its linear predictor."""

    weights: Floats
    slopes: Floats  # of the site's log, at η̂
    heights: Floats  # log E[likelihood(η) site(η̂) / site(η)]; the log likelihood if that is normal


@dataclass
class NormalVariant(Variant):
    engine: GaussianFormula

    @property
    def cost(self) -> int:
        return self.engine.cost

    @property
    def row_of(self) -> Ints:
        return np.arange(len(self.kept))

    @cached_property
    def _residuals(self) -> Floats:
        return np.asarray(self.engine.residuals - self.engine.layout.linear(self.base))

    def _sums(self, weights: Floats) -> tuple[Moments, Floats, Floats]:
        kept = weights * self.kept
        moments = self.engine.layout.moments(kept, kept * self._residuals)
        return moments, kept @ self._residuals**2, np.log(weights / (2 * np.pi)) @ self.kept / 2

    @cached_property
    def _unchanging(self) -> tuple[Moments, Floats, Floats]:
        return self._sums(1 / self.engine.variances[None])

    def weights(self, values: Values) -> Floats:
        """Each row's precision."""
        known = 0.0 if self.engine.estimates_sd else self.engine.variances
        return np.asarray(np.ones(len(self.kept)) / (known + (values.own**2).sum(axis=1)[:, None]))

    def fit(self, values: Values) -> Fit:
        engine = self.engine
        sd = values.own[:, 0] if engine.estimates_sd else np.ones(len(values.own))
        moments, squares, constant = (
            self._sums(self.weights(values)) if engine.model.dispersed else self._unchanging
        )
        roots = [root / sd[:, None, None] for root in values.roots]
        normal = Elimination(engine.layout, moments, roots, sd, self.prior)
        found = normal.log_integral(squares) + constant - self.kept.sum() * np.log(sd)
        return Fit(normal, found + self._of_coefficients(normal))

    def terms(self, values: Values, fit: Fit, mean: Floats, variance: Floats) -> RowTerms:
        weights, left = self.weights(values), self._residuals - mean
        heights = (np.log(weights / (2 * np.pi)) - weights * left**2) / 2
        return RowTerms(weights, weights * left, heights)


@dataclass(frozen=True)
class LatentFit(Fit):
    sites: Sites


@dataclass
class LatentVariant(Variant):
    """By expectation propagation, which starts from the sites that last settled."""

    engine: LatentFormula
    start: Sites | None = None
    tolerance: float = 1e-5  # of the log marginal likelihood

    @property
    def cost(self) -> int:
        return 12 * self.engine.cost

    @property
    def row_of(self) -> Ints:
        return self.engine.row_of

    @cached_property
    def _given(self) -> Floats:
        return self.engine.layout.linear(self.base)

    def log_likelihood(self, values: Values) -> LogLikelihood:
        of_rows = self.engine.log_likelihood(values)
        return lambda linear: of_rows(linear + self._given)

    def eliminate(self, values: Values, sites: Sites) -> Elimination:
        layout = self.engine.layout
        moments = layout.moments(sites.weights * self.kept, sites.shifts * self.kept)
        return Elimination(layout, moments, values.roots, np.ones(len(values.own)), self.prior)

    def peak(self, values: Values, linear: Floats) -> tuple[Floats, Sites]:
        """At one node: the most probable vector, and the sites that have the likelihood's slope
        and curvature there. It is Newton's method from `linear`, with steps halved until they
        gain."""
        layout, of_rows = self.engine.layout, self.log_likelihood(values)

        def height(both: Floats) -> float:
            coefficients = np.append(both[0, 0, layout.effect_count :], -1)
            penalty = (both[1, 0, : layout.effect_count] ** 2).sum()
            penalty += coefficients @ self.prior @ coefficients
            return float(of_rows(layout.linear(both[0]))[0] @ self.kept - penalty / 2)

        def target(linear: Floats) -> Floats:
            return np.array(centre_of(self.eliminate(values, by_curvature(of_rows, linear))))

        at = max(target(linear), np.zeros((2, 1, layout.size)), key=height)
        level = height(at)
        for _ in range(_MOST_STEPS):
            step = target(layout.linear(at[0])) - at
            tried = ((height(at + step / 2**k), step / 2**k) for k in range(20))
            higher, step = next((own for own in tried if own[0] > level), (level, 0 * step))
            at, level = at + step, higher
            if np.abs(layout.linear(step[0])).max() < 1e-5:
                break
        linear = layout.linear(at[0])
        near = np.full(linear.shape, _TINY_VARIANCE)
        return at[0], sweep(of_rows, by_curvature(of_rows, linear), linear, near, 1)[0]

    def fit(self, values: Values) -> LatentFit:
        layout, of_rows = self.engine.layout, self.log_likelihood(values)
        fresh = self.start or Sites(*(own[None] for own in self.engine.sites()))
        found = np.full(len(values.own), np.inf)
        for _ in range(_MOST_SWEEPS):
            sites, before = fresh, found
            normal = self.eliminate(values, sites)
            mean, probes = self.probes(normal)
            variance = row_variances(layout, probes)
            fresh, gains = sweep(of_rows, sites, layout.linear(mean), variance, _DAMPING)
            # A row that is left out has a wide variance, at which its site is of no use.
            fresh = Sites(
                np.where(self.kept, fresh.weights, sites.weights),
                np.where(self.kept, fresh.shifts, sites.shifts),
            )
            found = normal.log_integral(0) + np.where(self.kept, gains, 0).sum(axis=1)
            found = np.nan_to_num(found + self._of_coefficients(normal), nan=-np.inf)
            relevant = found > found.max() - _RELEVANT
            if not (np.abs(found - before)[relevant] > self.tolerance).any():
                if found[best := found.argmax()] > -1e300:
                    self.start = Sites(fresh.weights[best][None], fresh.shifts[best][None])
                break
        return LatentFit(normal, found, sites)

    def terms(self, values: Values, fit: Fit, mean: Floats, variance: Floats) -> RowTerms:
        assert isinstance(fit, LatentFit)
        return terms_of(self.log_likelihood(values), fit.sites, mean, variance)


def terms_of(of_rows: LogLikelihood, sites: Sites, mean: Floats, variance: Floats) -> RowTerms:
    slopes = sites.shifts - sites.weights * mean
    gains = sweep(of_rows, sites, mean, variance, 1)[1]
    heights = gains + mean * (slopes + sites.weights * mean / 2)
    return RowTerms(sites.weights + 0 * mean, slopes, heights)


def variant_of(engine: Multilevel) -> Variant:
    """The model as it stands."""
    base, kept = np.zeros(engine.layout.size), np.ones(len(engine.layout.fixed), dtype=bool)
    if isinstance(engine, GaussianFormula):
        return NormalVariant(engine, engine.prior, base, kept)
    assert isinstance(engine, LatentFormula)
    return LatentVariant(engine, engine.prior, base, kept)


def with_roots(values: Values, roots: dict[int, Floats]) -> Values:
    """With these terms' roots the same at every node."""
    return replace(
        values,
        roots=[0 * own + roots[at] if at in roots else own for at, own in enumerate(values.roots)],
    )
