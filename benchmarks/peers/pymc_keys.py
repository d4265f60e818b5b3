"""The models of the config's `model` key in PyMC, on the rows as they are.

`case` is what description.py makes.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.stats import hypergeom

from benchmarks.peers.pymc_parts import bare, normal_effects, observe_successes


def _tied_location(case: Any, name: str) -> Any:
    model = pm.modelcontext(None)
    if "location" not in model.named_vars:
        pm.MvNormal("location", case.tied_moments[0], tau=case.tied_moments[1])
    own = [at for at, full in enumerate(case.tied) if bare(full) == name]
    return pm.Deterministic(name, model["location"][own[0] if name in case.tied else own])


def _prior(case: Any, name: str) -> Any:
    """A scalar, or a vector if the parameter has terms."""
    if name in map(bare, case.tied):
        return _tied_location(case, name)
    laws, arguments = zip(
        *(p for full, p in case.priors.items() if bare(full) == name), strict=True
    )
    first, *rest = arguments[0] if name in case.priors else np.transpose(arguments)
    match laws[0]:
        case "student_t":
            return pm.HalfStudentT(name, nu=first, sigma=rest[1])
        case "lkj":
            return pm.Deterministic(name, 2 * pm.Beta("half_rho", first[0], first[0]) - 1)
        case law:
            kinds = {"normal": pm.Normal, "lognormal": pm.LogNormal, "beta": pm.Beta}
            return (kinds | {"exponential": pm.Exponential})[law](name, first, *rest)


def _levels(case: Any, name: str, count: int, centred: bool) -> Any:
    return normal_effects(name, _prior(case, "mu"), _prior(case, "tau"), count, centred)


def _covariates(case: Any) -> Any:
    return pt.dot(case.covariates, _prior(case, "coef")) if case.covariates.size else 0


def _measurements(case: Any, mean: Any) -> None:
    sd = _prior(case, "sigma") if "sigma" in case.priors else case.known_sds
    pm.Normal("y", mean + _covariates(case), sd, observed=case.outcome)


def _normal(case: Any, centred: bool) -> list[Any]:
    theta = _levels(case, "theta", case.group_count, centred)
    _measurements(case, theta[case.group])
    return [theta]


def _regression(case: Any, centred: bool) -> list[Any]:
    count = case.group_count
    mu, tau, rho = (_prior(case, name) for name in ("mu", "tau", "rho"))
    intercept = normal_effects("intercept", mu[0], tau[0], count, centred)
    expected = mu[1] + rho * tau[1] / tau[0] * (intercept - mu[0])
    slope = normal_effects("slope", expected, tau[1] * pt.sqrt(1 - rho**2), count, centred)
    _measurements(case, intercept[case.group] + slope[case.group] * case.varying)
    return [intercept, slope]


def _binomial(case: Any, _centred: bool) -> list[Any]:
    concentration, rate = _prior(case, "concentration"), _prior(case, "rate")
    alpha = pm.Deterministic("alpha", rate * concentration)
    beta = pm.Deterministic("beta", (1 - rate) * concentration)
    pm.Deterministic("between_sd", pt.sqrt(rate * (1 - rate) / (concentration + 1)))
    theta = pm.Beta("theta", alpha, beta, shape=case.group_count)
    pm.Binomial("y", case.size, theta[case.group], observed=case.outcome)
    return [theta]


def _nested_binomial(case: Any, centred: bool) -> list[Any]:
    concentration = _prior(case, "concentration")
    region = pt.sigmoid(_levels(case, "level", case.parent_count, centred))
    alpha, beta = concentration * region, concentration * (1 - region)
    own = pm.Beta("own", alpha[case.parent], beta[case.parent])
    pm.Binomial("y", case.size, own[case.group], observed=case.outcome)
    return [region, own]


def _gamma_rates(case: Any, shape: Any, mean: Any, centred: bool) -> Any:
    if centred:
        rates = pm.Gamma("own", shape, shape / mean, shape=case.group_count)
    else:
        rates = mean * pm.Gamma("z", shape, shape, shape=case.group_count)
    expected = rates[case.group] * case.size * pt.exp(_covariates(case))
    if "dispersion" in case.priors:
        pm.NegativeBinomial(
            "y", mu=expected, alpha=_prior(case, "dispersion"), observed=case.outcome
        )
    else:
        pm.Poisson("y", expected, observed=case.outcome)
    return rates


def _poisson(case: Any, centred: bool) -> list[Any]:
    rate, shape = _prior(case, "rate"), _prior(case, "shape")
    pm.Deterministic("between_sd", rate / pt.sqrt(shape))
    return [_gamma_rates(case, shape, rate, centred)]


def _nested_poisson(case: Any, centred: bool) -> list[Any]:
    region = pt.exp(_levels(case, "level", case.parent_count, centred))
    return [region, _gamma_rates(case, _prior(case, "shape"), region[case.parent], centred)]


def _logistic(case: Any, centred: bool) -> list[Any]:
    level = _levels(case, "level", case.group_count, centred)
    dispersion = _prior(case, "dispersion") if "dispersion" in case.priors else None
    observe_successes(case, level[case.group] + _covariates(case) + case.offset, dispersion)
    return [level - pm.modelcontext(None)["mu"]]


def _two_arms(case: Any, centred: bool) -> list[Any]:
    """For odds ratios: Fisher's noncentral hypergeometric, given each study's total of events."""
    (events, others), (treated, control) = case.events, case.trials
    total = (events + others)[:, None]
    counts = np.maximum(total - control[:, None], 0) + np.arange(total.max() + 1)
    log_ways = hypergeom.logpmf(counts, (treated + control)[:, None], total, treated[:, None])
    theta = _levels(case, "theta", case.group_count, centred)
    terms = log_ways.clip(-1e30) + (counts - events[:, None]) * theta[case.group, None]
    pm.Potential("y", -pm.math.logsumexp(terms, axis=1).sum())
    return [theta]


_MODELS = {
    "normal": _normal,
    "regression": _regression,
    "binomial": _binomial,
    "nested_binomial": _nested_binomial,
    "poisson": _poisson,
    "nested_poisson": _nested_poisson,
    "logistic": _logistic,
    "two_arms": _two_arms,
}


def build(case: Any, centred: bool) -> tuple[list[Any], list[Any]]:
    """In the current model. Returns the population's parameters and the raw effects."""
    effects, model = _MODELS[case.kind](case, centred), pm.modelcontext(None)
    names = [bare(name) for name in case.population]
    population = [model[name].ravel()[names[:at].count(name)] for at, name in enumerate(names)]
    return population, effects
