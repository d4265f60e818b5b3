"""Measurements reduced to what a linear-Gaussian hierarchy needs of them.

Each group's rows are projected onto its varying columns (1, and x if a slope varies). That leaves
one or two *between* rows per group, and one small *within* matrix for all groups together. The
fixed effects are shifted to a rough fit and rotated, so that no later step subtracts large numbers.
"""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.model.design import Design

_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Projection:
    """With q varying columns and P fixed effects δ. The last of P + 1 columns is the outcome."""

    triangle: Floats  # (J, q, q): R of the QR decomposition of the group's varying columns
    between: Floats  # (J, q, P + 1): Q' times the design and outcome
    within: Floats  # (P + 1, P + 1): cross-products of what the varying columns leave
    origin: Floats  # the user's means and coefficients are origin + rotation @ δ
    rotation: Floats
    shift: float  # x's mean, less the x at which the user's intercepts hold
    residual_sd: float  # of the fit within groups; 0 if that is exact
    residual_df: int
    rough_scales: Floats  # (q,): roughly, the between-group sds at x's mean

    def delta_of(self, fixed: Floats) -> Floats:
        """δ for each row of the user's means and coefficients."""
        return np.asarray((fixed - self.origin) @ np.linalg.inv(self.rotation).T)


def _split(data: Design, weights: Floats, total: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Group means, and each row's deviation: exactly 0 where a group's values are constant."""
    anchor = np.zeros(data.group_count)
    anchor[data.group] = values
    deviations = values - anchor[data.group]
    means = sum_by(data.group, weights * deviations, data.group_count) / total
    deviations -= means[data.group]
    return anchor + means, deviations


def _rough_fit(
    triangle: Floats, between: Floats, within: Floats, sd: float, spread: float
) -> tuple[Floats, Floats]:
    """Generalised least squares, alternating with moment estimates of the between-group sds."""
    size = np.diagonal(triangle, axis1=1, axis2=2) ** 2
    variances = spread**2 * size[:, 0].sum() / np.maximum(size.sum(axis=0), 1e-300)
    rows = between.reshape(-1, between.shape[-1])
    for _ in range(8):
        precision = 1 / (sd**2 + size * variances)
        system = np.vstack([within / sd, rows * np.sqrt(precision).reshape(-1, 1)])
        norms = np.linalg.norm(system[:, :-1], axis=0)
        norms[norms == 0] = 1
        fit = np.linalg.lstsq(system[:, :-1] / norms, system[:, -1])[0] / norms
        excess = (between[..., -1] - between[..., :-1] @ fit) ** 2 - sd**2
        information = ((size * precision) ** 2).sum(axis=0)
        information[information == 0] = spread**-4
        estimate = (size * precision**2 * excess).sum(axis=0) / information
        variances = np.maximum(estimate, 0) + 0.5 / np.sqrt(information)
    return fit, np.sqrt(variances)


def project(data: Design, weights: Floats, sd_is_known: bool) -> Projection:
    """`weights` are the rows' precisions if `sd_is_known`, and otherwise ones."""
    count, varying = data.group_count, 1 if data.varying is None else 2
    size = varying + len(data.covariates)
    total = sum_by(data.group, weights, count)
    root = np.sqrt(total)
    triangle = np.zeros((count, varying, varying))
    triangle[:, 0, 0] = root
    shifts = np.zeros(size + 1)
    if data.varying is not None:
        shifts[1] = data.varying.centred.mean()
        x_means, direction = _split(data, weights, total, data.varying.centred - shifts[1])
        length = np.sqrt(sum_by(data.group, weights * direction**2, count))
        direction /= np.where(length > 0, length, 1)[data.group]
        triangle[:, 0, 1], triangle[:, 1, 1] = root * x_means, length

    between = np.zeros((count, varying, size + 1))
    between[:, :, :varying] = triangle
    left = np.empty((data.row_count, size + 1 - varying), order="F")
    group_level, norms = np.zeros(left.shape[1]), np.ones(left.shape[1])
    for position, values in enumerate([*(c.centred for c in data.covariates), data.outcome]):
        column = varying + position
        shifts[column] = values.mean()
        means, deviations = _split(data, weights, total, values - shifts[column])
        group_level[position] = not deviations.any()
        norms[position] = np.sqrt(weights @ deviations**2 + total @ means**2) or 1.0
        between[:, 0, column] = root * means
        if data.varying is not None:
            between[:, 1, column] = sum_by(data.group, weights * direction * deviations, count)
            deviations -= direction * between[data.group, 1, column]
        left[:, position] = deviations * np.sqrt(weights)
    factor = np.zeros((left.shape[1],) * 2)
    factor[: data.row_count] = np.linalg.qr(left, mode="r")

    # Rotate the row-level covariates, so that directions with no within variation are exactly 0.
    turn = np.eye(size)
    row_level = np.flatnonzero(group_level[:-1] == 0)
    _, singular, axes = np.linalg.svd(factor[:, row_level] / norms[row_level])
    turn[np.ix_(varying + row_level, varying + row_level)] = axes.T / norms[row_level, None]
    within = np.hstack([np.zeros((len(factor), varying)), factor])
    within[:, :-1] = within[:, :-1] @ turn
    within[:, varying + row_level[singular < _RANK_TOLERANCE]] = 0
    between[..., :-1] = between[..., :-1] @ turn

    rank = np.count_nonzero(np.diagonal(triangle, axis1=1, axis2=2))
    df = int(data.row_count - rank - np.count_nonzero(singular >= _RANK_TOLERANCE))
    unexplained = within[:, -1] - within[:, :-1] @ np.linalg.lstsq(within[:, :-1], within[:, -1])[0]
    residual_sd = float(np.linalg.norm(unexplained) / np.sqrt(max(df, 1)))
    if df <= 0 or residual_sd < 8 * np.finfo(float).eps * np.abs(data.outcome).max():
        residual_sd = 0.0
    spread = float(data.outcome.std()) or float(np.median(total) ** -0.5)
    rough_sd = 1.0 if sd_is_known else residual_sd or spread / 2
    fit, rough_scales = _rough_fit(triangle, between, within, rough_sd, spread)
    between[..., -1] -= between[..., :-1] @ fit
    within[:, -1] -= within[:, :-1] @ fit

    uncentre = np.eye(size)
    uncentre[0] -= shifts[:-1]
    rotation = uncentre @ turn
    origin = rotation @ fit
    origin[0] += shifts[-1]
    return Projection(
        triangle,
        between,
        within.T @ within,
        origin,
        rotation,
        float(shifts[1]) if varying == 2 else 0.0,
        residual_sd,
        df,
        rough_scales,
    )
