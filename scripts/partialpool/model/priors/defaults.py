"""What the default priors are made of: proper, weak, and free of the data's units."""

import math

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.errors import UserError
from partialpool.model.description import STRENGTH, Model
from partialpool.model.design import Design, Predictor
from partialpool.model.priors.grammar import Prior

# On the log or logit scale, two of these span a factor of 150 each way.
LINK_SD = 2.5
LINK_SCALE_PRIOR = Prior("student_t", (3, 0, 1))


def require_some_size(sizes: Floats) -> None:
    if not sizes.any():
        raise UserError("No group has any trials or exposure, so there is nothing to estimate.")


def typical_rate(counts: Floats, sizes: Floats, padding: float) -> float:
    """The pooled rate or the mean of the groups' rates, whichever is larger. Never 0."""
    require_some_size(sizes)
    observed = sizes > 0
    pooled = (counts.sum() + 0.5) / (sizes.sum() + padding)
    return float(max(pooled, np.mean(counts[observed] / sizes[observed])))


def concentration_prior(successes: Floats, trials: Floats) -> Prior:
    p, q = typical_rate(successes, trials, 1), typical_rate(trials - successes, trials, 1)
    return Prior("lognormal", (2 - math.log(p * q), LINK_SD))


def predictor_scale(predictor: Predictor, weights: Floats) -> float:
    """An ordinary change in the predictor: its sd, or the gap if it has just two values."""
    low, high = predictor.values.min(), predictor.values.max()
    if ((predictor.values == low) | (predictor.values == high)).all():
        return float(high - low) or 1.0
    deviations = predictor.centred - np.average(predictor.centred, weights=weights)
    return math.sqrt(np.average(deviations**2, weights=weights)) or 1.0


def extrapolation(predictors: list[Predictor], weights: Floats) -> float:
    """How much wider an intercept's prior must be when it holds away from the data."""
    distances = [
        np.average(predictor.centred, weights=weights) / predictor_scale(predictor, weights)
        for predictor in predictors
        if predictor.level is None
    ]
    return math.hypot(1, *distances)


def coefficient_priors(data: Design, sd: float) -> dict[str, Prior]:
    return {
        f"coef[{covariate.name}]": Prior("normal", (0, sd / predictor_scale(covariate, data.size)))
        if covariate.level is None
        else Prior("contrast", (sd,), covariate.column)
        for covariate in data.covariates
    }


def intercept_prior(data: Design, centre: float, sd: float = LINK_SD, law: str = "normal") -> Prior:
    """With categories it is on their average, so that the reference is not singled out."""
    has_categories = any(covariate.level is not None for covariate in data.covariates)
    wider = sd * extrapolation(list(data.predictors), data.size)
    return Prior("averaged" if has_categories else law, (centre, wider))


def count_priors(data: Design, model: Model) -> dict[str, Prior]:
    """In the order of population.csv."""
    counts, sizes = (sum_by(data.group, v, data.group_count) for v in (data.outcome, data.size))
    require_some_size(sizes)
    has_trials, population = model.likelihood.has_trials, model.groups.population
    strength = (
        concentration_prior(counts, sizes) if has_trials else Prior("lognormal", (2, LINK_SD))
    )
    if model.has_normal_effects:
        others = (sizes - counts).sum() + 0.5 if has_trials else sizes.sum()
        centre = math.log((counts.sum() + 0.5) / others)
        if data.offset is not None:
            centre -= data.size @ data.offset / sizes.sum()
        found = {"mu": intercept_prior(data, float(centre)), "tau": LINK_SCALE_PRIOR}
    elif has_trials:
        p, q = typical_rate(counts, sizes, 1), typical_rate(sizes - counts, sizes, 1)
        found = {"rate": Prior("beta", (max(1, 0.2 / q), max(1, 0.2 / p)))}
    elif data.covariates:  # the rate at the reference values may be far above the overall one
        found = {
            "rate": intercept_prior(data, math.log(typical_rate(counts, sizes, 0)), law="lognormal")
        }
    else:
        found = {"rate": Prior("exponential", (0.2 / typical_rate(counts, sizes, 0),))}
    if population in STRENGTH:
        found[STRENGTH[population]] = strength
    found |= coefficient_priors(data, LINK_SD)
    return found | {"dispersion": strength} if model.dispersed else found
