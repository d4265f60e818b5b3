"""Small-study effects: do imprecise estimates lie to one side of precise ones?

This is Egger's test as a random-effects meta-regression, yⱼ ~ N(a + b·seⱼ + xⱼ'c, seⱼ² + τ²), with
τ² by restricted maximum likelihood and a z test of b. It is the default of metafor's `regtest`.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri

from partialpool.arrays import Floats, sum_by
from partialpool.checks.refit import orthonormal
from partialpool.checks.results import SmallStudies
from partialpool.model.description import Model
from partialpool.model.design import Design, Predictor

FEWEST_STUDIES = 10  # with fewer, the test has almost no power
_LIMIT, _LIMIT_BY_SIZE = 0.01, 0.05  # of the two-sided p


def _meta_regression(y: Floats, variance: Floats, design: Floats) -> tuple[Floats, Floats]:
    """The coefficients and their standard errors."""

    def fitted(tau: float) -> tuple[float, Floats, Floats]:
        weights = 1 / (variance + tau**2)
        information = design.T @ (weights[:, None] * design)
        coefficients = np.linalg.solve(information, design.T @ (weights * y))
        misfit = weights @ (y - design @ coefficients) ** 2
        deviance = misfit - np.log(weights).sum() + np.linalg.slogdet(information)[1]
        return deviance, np.asarray(coefficients, np.float64), information

    # The restricted likelihood can have two peaks, so a grid finds the higher one first.
    grid = np.r_[0, np.geomspace(0.01 * np.sqrt(variance.min()), 3 * y.std() + 1, 40)]
    best = int(np.argmin([fitted(tau)[0] for tau in grid]))
    bounds = grid[np.clip([best - 1, best + 1], 0, len(grid) - 1)]
    tau = minimize_scalar(lambda tau: fitted(tau)[0], bounds=bounds, method="bounded").x
    _, coefficients, information = fitted(tau)
    return coefficients, np.sqrt(np.diag(np.linalg.inv(information)))


def small_studies(data: Design) -> SmallStudies | None:
    """None without known standard errors, with few studies, or if the covariates fix the errors."""
    if data.se is None or data.group_count < FEWEST_STUDIES + len(data.covariates):
        return None
    precision = data.se**-2

    def total(values: Floats) -> Floats:
        return sum_by(data.group, values, data.group_count)

    variance = 1 / total(precision)
    y, *moderators = (
        variance * total(precision * values)
        for values in (data.outcome, *(covariate.values for covariate in data.covariates))
    )
    # In units of a typical error, and with standardised moderators, no scale upsets the algebra.
    unit, centre = np.sqrt(np.median(variance)), y.mean()
    others = [np.ones(len(y)), *((x - x.mean()) / x.std() for x in moderators if x.std() > 0)]

    def against(errors: Floats) -> tuple[Floats, Floats] | None:
        design = np.column_stack([errors / np.median(errors), *others])
        if np.linalg.matrix_rank(design, rtol=1e-6) < design.shape[1]:
            return None
        return _meta_regression((y - centre) / unit, variance / unit**2, design)

    if (found := against(np.sqrt(variance))) is None:
        return None
    (slope, intercept), (slope_se, intercept_se) = (part[:2] for part in found)
    p_value, p_by_size = float(2 * ndtr(-abs(slope / slope_se))), None
    if data.arms is not None:
        # By chance alone, an arm with few events gives both a large effect and a large error. The
        # arms' sizes are fixed beforehand, so a trend with them is no such artefact.
        by_size = against(total(data.arms.weights) ** -0.5)
        p_by_size = float(2 * ndtr(-abs(by_size[0][0] / by_size[1][0]))) if by_size else 1.0
    middle, low, high = centre + unit * (intercept + ndtri([0.5, 0.025, 0.975]) * intercept_se)
    return SmallStudies(
        z=float(slope / slope_se),
        p_value=p_value,
        limit=(float(middle), float(low), float(high)),
        p_by_size=p_by_size,
        flagged=p_value < _LIMIT and (p_by_size is None or p_by_size < _LIMIT_BY_SIZE),
    )


def small_studies_of(model: Model, data: Design) -> SmallStudies | None:
    """A formula's studies are its leading factor's levels, tested on the link scale."""
    if not data.coding or data.se is None:
        return small_studies(data)
    # Those mixtures of the shared columns that still differ once a study's rows are averaged.
    weights, columns = data.se**-2, orthonormal(data.fixed_matrix()) * np.sqrt(data.row_count)
    means = sum_by(data.group, columns * weights[:, None], data.group_count)
    means /= sum_by(data.group, weights, data.group_count)[:, None]
    vectors, values, _ = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    moderators = tuple(Predictor("", own[data.group]) for own in vectors.T[values > 1e-6])
    outcome = model.likelihood.link(data.outcome) - (0 if data.offset is None else data.offset)
    if (found := small_studies(replace(data, outcome=outcome, covariates=moderators))) is None:
        return None
    shift = 0 if data.offset is None else data.offset.mean()
    middle, low, high = model.likelihood.mean(np.array(found.limit) + shift).tolist()
    return replace(found, limit=(middle, low, high))
