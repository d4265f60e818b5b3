"""Densities of the priors, and draws from them. Constants are dropped."""

import math

import numpy as np
from scipy.special import digamma, expit, log_expit, logsumexp, polygamma
lazy from scipy import stats

from partialpool.arrays import Floats
from partialpool.model.priors.grammar import ARGUMENTS, Prior


def positive_log_density(prior: Prior, x: Floats) -> Floats:
    match prior.name, prior.arguments:
        case "power", (k,):
            return k * np.log(x)
        case "normal", (mean, sd):
            return -0.5 * ((x - mean) / sd) ** 2
        case "student_t", (df, location, scale):
            return -0.5 * (df + 1) * np.log1p(((x - location) / scale) ** 2 / df)
        case "cauchy", (location, scale):
            return -np.log1p(((x - location) / scale) ** 2)
        case "exponential", (rate,):
            return -rate * x
        case "gamma", (shape, rate):
            return (shape - 1) * np.log(x) - rate * x
        case "lognormal", (log_mean, sd):
            return -np.log(x) - 0.5 * ((np.log(x) - log_mean) / sd) ** 2
        case "pareto", (_, shape):
            return -(shape + 1) * np.log(x)
    return np.zeros_like(x)  # flat and uniform


def positive_parameter(prior: Prior, free: Floats) -> tuple[Floats, Floats]:
    """Map the real line onto the prior's support, by exp(free) where no bound is near.

    Returns the parameter, and the log prior density of `free`.
    """
    lower, upper = prior.bounds
    if math.isinf(upper):
        value, log_jacobian = lower + np.exp(free), free
    else:
        logit = free - math.log(upper - lower)
        value = lower + (upper - lower) * expit(logit)
        log_jacobian = log_expit(logit) + log_expit(-logit)
    return value, positive_log_density(prior, value) + log_jacobian


def location_moments(priors: list[Prior]) -> tuple[Floats, Floats]:
    """The mean and the precision matrix of means and coefficients, which are jointly normal.

    Under `contrast(sd)` all the categories of a column, the reference too, have independent effects
    of variance sd²/2. Their m differences from the reference then have the precision
    2 (I − 11'/(m + 1)) / sd². `averaged(mean, sd)` is a normal prior on the intercept plus the
    mean of each column's m + 1 effects, the reference's being 0.
    """
    pairs = [(0.0, *prior.arguments)[-2:] if prior.proper else (0.0, math.inf) for prior in priors]
    mean, sd = np.array(pairs, dtype=np.float64).reshape(-1, 2).T
    columns = np.array([prior.column or "" for prior in priors])
    same = (columns[:, None] == columns) & (columns != "")
    is_contrast = np.array([prior.name == "contrast" for prior in priors], dtype=bool)
    tied = same & is_contrast & is_contrast[:, None]
    standard = np.diag(1.0 + is_contrast) - 2 * tied / (tied.sum(axis=1) + 1)
    rows = np.eye(len(priors))
    if priors and priors[0].name == "averaged":
        rows[0] += same.any(axis=1) / (same.sum(axis=1) + 1)
    precision = rows.T @ (standard * np.outer(sd**-1, sd**-1)) @ rows
    return np.linalg.solve(rows, mean).astype(np.float64), precision


def split_rate_prior(prior: Prior) -> tuple[Prior, Prior]:
    """A rate's prior, as that of a positive parameter times that of its log among the locations."""
    return (Prior("power", (-1,)), prior) if prior.name == "averaged" else (prior, Prior("flat"))


def as_normal_on_link_scale(prior: Prior, typical: float) -> Prior:
    """A normal stand-in for a rate's prior: on its logit, or on `free` in `positive_parameter`."""
    if prior.name == "beta":
        shapes = np.array(prior.arguments)
        return Prior(
            "normal", (float(digamma(shapes) @ [1, -1]), math.sqrt(polygamma(1, shapes).sum()))
        )
    if prior.name == "averaged":
        return prior
    if not prior.proper:
        return Prior("normal", (math.log(typical), 3.0))
    centre, sd = math.log(typical), 5.0
    for _ in range(6):  # zoom in, since the prior may be narrower than the first grid's step
        free = centre + sd * np.linspace(-10, 10, 401)
        log_weights = positive_parameter(prior, free.clip(-300, 300))[1]
        weights = np.exp(log_weights - logsumexp(log_weights))
        centre = float(weights @ free)
        sd = max(math.sqrt(weights @ (free - centre) ** 2), sd / 20)
    return Prior("normal", (centre, sd))


def draw_from_prior(prior: Prior, kind: str, count: int, rng: np.random.Generator) -> Floats:
    """Draws from a proper prior, for a parameter of this kind."""
    a = prior.arguments
    distribution = {
        "uniform": lambda: stats.uniform(a[0], a[1] - a[0]),
        "normal": lambda: stats.norm(*a),
        "student_t": lambda: stats.t(*a),
        "cauchy": lambda: stats.cauchy(*a),
        "exponential": lambda: stats.expon(scale=1 / a[0]),
        "gamma": lambda: stats.gamma(a[0], scale=1 / a[1]),
        "lognormal": lambda: stats.lognorm(a[1], scale=math.exp(a[0])),
        "pareto": lambda: stats.pareto(a[1], scale=a[0]),
        "beta": lambda: stats.beta(*a),
        "lkj": lambda: stats.beta(a[0], a[0], loc=-1, scale=2),
    }[prior.name]()
    kept = distribution.sf(0) if kind == "positive" else 1.0
    return np.asarray(distribution.isf(kept * rng.uniform(size=count)), dtype=np.float64)


def for_stan(prior: Prior) -> list[float]:
    """A positive parameter's prior, as stan/functions/priors.stanfunctions reads it."""
    padding = [0.0] * (3 - len(prior.arguments))
    return [list(ARGUMENTS).index(prior.name) + 1, *prior.arguments, *padding]


def location_log_density(moments: tuple[Floats, Floats], values: Floats) -> Floats:
    """For each row of values, under the mean and precision of `location_moments`."""
    mean, precision = moments
    return np.asarray(-0.5 * ((values - mean) @ precision * (values - mean)).sum(axis=-1))
