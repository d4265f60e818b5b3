"""A normal approximation to a count likelihood, used only to choose coordinates.

Given the scales, it gives the fixed effects and the groups' effects a centre and a spread.
Coordinates standardised by them have no funnel, however much or little data a group has. Jacobians
are added, so a poor approximation costs speed and never accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.model.case_mix import RoughFit
from partialpool.model.priors.density import location_moments
from partialpool.model.priors.grammar import Prior
from partialpool.ragged import Ragged, sets_of
from partialpool.special import cholesky, invert_lower, log_diagonal_sum

_MERGE_ABOVE = 200  # cells; so many leave little doubt about the dispersion
_EMPTY = 1e-12  # information that keeps a region with no data from dividing by zero


@dataclass(frozen=True)
class Working:
    """The likelihood near a fit, as weighted least squares on cells (groups or centres)."""

    information: Floats  # (cells,)
    inflation: Floats  # (cells,): a dispersion d leaves information / (1 + d × inflation)
    rows: Floats  # (cells, p + 1): mean predictors, and the response less the fixed effects' part
    within: Floats  # (p + 1, p + 1): cross-products within cells


def cell_moments(
    cell: Ints,
    count: int,
    design: Floats,
    weights: Floats,
    scores: Floats,
    boost: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Information, rows and within cross-products, from each row's information and score."""
    information = sum_by(cell, weights, count)
    sums = sum_by(cell, np.column_stack([design * weights[:, None], scores]), count)
    rows = np.column_stack([np.ones(count), sums / (information[:, None] + _EMPTY)])
    deviations = design - rows[cell, 1:-1]
    within = np.zeros((rows.shape[1],) * 2)
    weights = weights if boost is None else weights * boost[cell]
    within[1:-1, 1:-1] = deviations.T @ (weights[:, None] * deviations)
    within[-1, 1:-1] = within[1:-1, -1] = scores @ deviations
    return information, rows, within


@dataclass(frozen=True)
class Located:
    """At K nodes."""

    fixed: Floats  # (K, p)
    log_jacobian: Floats
    effect_mean: Floats  # (K, regions), by the approximation
    effect_sd: Floats

    def rough(self, regions: Ints) -> tuple[Floats, Floats]:
        return self.effect_mean[:, regions], self.effect_sd[:, regions]


@dataclass(frozen=True)
class Approximation:
    origin: Floats
    working: Working  # its `within` includes the priors
    region: Ints  # by row of `working`; without regions, each is its own
    members: Ragged
    dispersion: float = 0.0  # rough values, where the model has them
    variance: float = 0.0

    def weights(self, dispersion: Floats) -> Floats:
        return self.working.information / (1 + dispersion[:, None] * self.working.inflation)

    def pooled(self, dispersion: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """Each region's precision (K, R) and mean row (K, p + 1, R), and the cross-products."""
        weights, columns = self.weights(dispersion), self.working.rows.T
        moments = self.working.within[None]
        if len(self.members.lengths) == len(self.region):
            precision, means = weights[:, self.members.items], columns[None, :, self.members.items]
        else:
            weights, columns = weights[:, None, self.members.items], columns[:, self.members.items]
            precision = self.members.total(weights[:, 0]) + _EMPTY
            means = self.members.total(weights * columns) / precision[:, None]
            means[:, 0] = 1
            deviations = columns - self.members.spread(means)
            moments = moments + (deviations * weights) @ deviations.transpose(0, 2, 1)
        shrunk = precision / (1 + precision * variance[:, None])
        return precision, means, moments + (means * shrunk[:, None]) @ means.transpose(0, 2, 1)

    def locate(self, dispersion: Floats, variance: Floats, z: Floats) -> Located:
        first, kind = distinct_rows(dispersion, variance)  # a lattice repeats its scales
        precision, means, moments = self.pooled(dispersion[first], variance[first])
        lower = cholesky(moments[:, :-1, :-1])
        inverse, moments = invert_lower(lower)[kind], moments[kind]
        precision, means = precision[kind], means[kind] if len(means) > 1 else means
        whitened = np.einsum("kij,kj->ki", inverse, moments[:, :-1, -1]) + z
        delta = np.einsum("kji,kj->ki", inverse, whitened)
        estimate = means[:, -1] - (delta[:, None] @ means[:, :-1])[:, 0]
        spread = variance[:, None] / (1 + precision * variance[:, None])
        effect_mean = spread * precision * estimate
        return Located(
            self.origin + delta, -log_diagonal_sum(lower)[kind], effect_mean, np.sqrt(spread)
        )

    @property
    def curvature(self) -> Floats:
        """The fixed effects' precision matrix, at the rough scales."""
        return self.pooled(np.array([self.dispersion]), np.array([self.variance]))[2][0, :-1, :-1]

    @property
    def of_coefficients(self) -> RoughFit:
        return RoughFit(self.origin[1:], np.linalg.inv(self.curvature)[1:, 1:].astype(np.float64))

    def merged(self) -> Approximation:
        """With cells of one region and of like size merged into one, if there are many cells.

        That makes `locate` cheap. It is unchanged at the rough dispersion, and close near it.
        """
        if len(self.region) <= _MERGE_ABOVE:
            return self
        working, weights = self.working, self.weights(np.array([self.dispersion]))[0] + _EMPTY
        region = self.region * bool(self.variance)
        # At a dispersion near 0 all sizes would look alike, yet at the true one a giant may not.
        parting = max(self.dispersion, 1 / (1 + np.median(working.inflation)))
        first, kind = distinct_rows(region, np.log1p(parting * working.inflation) // 1.5)
        total = sum_by(kind, weights, len(first))
        rows = sum_by(kind, working.rows * weights[:, None], len(first)) / total[:, None]
        deviations = working.rows - rows[kind]
        within = working.within + deviations.T @ (weights[:, None] * deviations)
        information = sum_by(kind, working.information, len(first))
        inflation = (information / total - 1).clip(0) / self.dispersion
        region = region[first] if self.variance else np.arange(len(first))
        classes = Working(information, inflation, rows, within)
        return replace(self, working=classes, region=region, members=sets_of(region))

    def for_stan(self, priors: list[Prior]) -> dict[str, Any]:
        mean, precision = location_moments(priors)
        return {
            "fixed": len(self.origin),
            "classes": len(self.region),
            "origin": self.origin,
            "information": self.working.information,
            "inflation": self.working.inflation,
            "working": self.working.rows,
            "within": self.working.within,
            "prior_mean": mean,
            "prior_precision": precision,
        }


def _updated_variance(effects: Floats, degrees: Floats) -> float:
    """Σ effects² / their effective degrees of freedom (Schall 1991), kept above 0."""
    total = degrees.sum()
    return float((effects @ effects + 1e-6) / max(total - 1, total / 2, 1e-3))


def approximate(
    working: Callable[[Floats, Floats], Working],
    start: float | Floats,
    design: Floats,
    priors: list[Prior],
    region: Ints,
    *,
    dispersed: bool,
    regional: bool,
    tolerance: float = 0.01,
) -> Approximation:
    """Fit by penalised quasi-likelihood (Breslow and Clayton 1993): repeated least squares.

    `working` takes the fixed effects and each cell's effect. `start` is the intercept, or all the
    fixed effects. With neither kind of variation, this is the usual fit of a generalised linear
    model. It ends when a step moves no linear predictor by more than `tolerance`.
    """
    mean, precision = location_moments(priors)
    members = sets_of(region)
    steps = np.append(0, np.ptp(design, axis=0) / 3)
    origin, effects = (
        np.append(start, np.zeros(len(steps)))[: len(steps)],
        np.zeros(len(members.lengths)),
    )
    dispersion, variance = np.array([0.1 * dispersed]), np.array([0.25 * regional])
    for _ in range(40):
        local = working(origin, effects[region])
        prior_rows = np.column_stack([np.eye(len(origin)), mean - origin])
        local = replace(local, within=local.within + prior_rows.T @ precision @ prior_rows)
        found = Approximation(origin, local, region, members, dispersion[0], variance[0])
        fit = found.locate(dispersion, variance, np.zeros((1, len(origin))))
        delta, moved = fit.fixed[0] - origin, fit.effect_mean[0] - effects
        weights = found.weights(dispersion)[0]
        on_cells = local.rows[:, :-1] @ delta
        scales = np.append(dispersion, variance)
        if regional:
            degrees = 1 - fit.effect_sd[0] ** 2 / variance
            variance = np.clip([_updated_variance(fit.effect_mean[0], degrees)], variance / 3, 25)
        if dispersed:
            degrees = 1 - weights / (local.information + _EMPTY) - (local.information == 0)
            residuals = local.rows[:, -1] - on_cells - fit.effect_mean[0, region]
            standard = residuals * np.sqrt(weights * degrees.clip(0) * dispersion)
            dispersion = np.clip([_updated_variance(standard, degrees)], dispersion / 3, 10)
        # The response is linear only near the fit, so no step moves a linear predictor far.
        longest = max(np.abs(on_cells).max(), np.abs(delta * steps).max())
        origin, effects = origin + delta / max(1, longest), effects + moved.clip(-1, 1)
        settled = np.allclose(scales, np.append(dispersion, variance), rtol=0.05, atol=0)
        if settled and max(longest, np.abs(moved).max()) < tolerance:
            break
    return found.merged() if dispersed else found
