"""Each hierarchy in PyMC, with the family's priors and the rows as they are, sampled by nutpie."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from benchmarks.speed import CHAINS, CORES
from benchmarks.speed.measuring import measured
from benchmarks.speed.sides import Run, Sampler, collect
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.model.priors.density import location_moments
from partialpool.studies.rows import group_covariates, known_sds


def _tied_location(engine: Engine, bare: str) -> Any:
    """With categories, the means and coefficients have one joint normal prior."""
    kinds, model = engine.model.prior_kinds, pm.modelcontext(None)
    names = [name for name in engine.priors if kinds[name.partition("[")[0]] == "location"]
    if "location" not in model.named_vars:
        mean, precision = location_moments([engine.priors[name] for name in names])
        pm.MvNormal("location", mean, tau=precision)
    own = [k for k, name in enumerate(names) if name.partition("[")[0] == bare]
    return pm.Deterministic(bare, model["location"][own[0] if bare in names else own])


def _prior(engine: Engine, bare: str) -> Any:
    """A scalar, or a vector if the parameter has terms. Only default priors are covered."""
    is_tied = any(prior.name in ("contrast", "averaged") for prior in engine.priors.values())
    if is_tied and engine.model.prior_kinds[bare] == "location":
        return _tied_location(engine, bare)
    priors = [p for name, p in engine.priors.items() if name.partition("[")[0] == bare]
    arguments = np.array([prior.arguments for prior in priors]).T
    first, *rest = arguments[:, 0] if bare in engine.priors else arguments
    match priors[0].name:
        case "student_t":
            return pm.HalfStudentT(bare, nu=first, sigma=rest[1])
        case "lkj":
            return pm.Deterministic(bare, 2 * pm.Beta("half_rho", first[0], first[0]) - 1)
        case name:
            kinds = {"normal": pm.Normal, "lognormal": pm.LogNormal, "beta": pm.Beta}
            return (kinds | {"exponential": pm.Exponential})[name](bare, first, *rest)


def _normal_effects(name: str, mean: Any, sd: Any, count: int, centred: bool) -> Any:
    if centred:
        return pm.Normal(name, mean, sd, shape=count)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"{name}_z", shape=count))


def _levels(engine: Engine, count: int, centred: bool) -> Any:
    return _normal_effects("level", _prior(engine, "mu"), _prior(engine, "tau"), count, centred)


def _covariates(engine: Engine) -> Any:
    return (
        pt.dot(engine.data.covariate_matrix(), _prior(engine, "coef"))
        if engine.data.covariates
        else 0
    )


def _measurements(engine: Engine, mean: Any) -> None:
    sd = _prior(engine, "sigma") if "sigma" in engine.priors else known_sds(engine)
    pm.Normal("y", mean, sd, observed=engine.data.outcome)


def _normal(engine: Engine, centred: bool) -> None:
    data = engine.data
    assert not group_covariates(data).any()
    mu, tau = _prior(engine, "mu"), _prior(engine, "tau")
    theta = _normal_effects("theta", mu, tau, data.group_count, centred)
    _measurements(engine, theta[data.group] + _covariates(engine))


def _regression(engine: Engine, centred: bool) -> None:
    data, count = engine.data, engine.data.group_count
    mu, tau, rho = (_prior(engine, name) for name in ("mu", "tau", "rho"))
    intercept = _normal_effects("intercept", mu[0], tau[0], count, centred)
    expected = mu[1] + rho * tau[1] / tau[0] * (intercept - mu[0])
    slope = _normal_effects("slope", expected, tau[1] * pt.sqrt(1 - rho**2), count, centred)
    line = intercept[data.group] + slope[data.group] * data.varying.centred
    _measurements(engine, line + _covariates(engine))


def _binomial(engine: Engine, _centred: bool) -> None:
    data, concentration = engine.data, _prior(engine, "concentration")
    rate = _prior(engine, "rate")
    alpha = pm.Deterministic("alpha", rate * concentration)
    beta = pm.Deterministic("beta", (1 - rate) * concentration)
    pm.Deterministic("between_sd", pt.sqrt(rate * (1 - rate) / (concentration + 1)))
    theta = pm.Beta("theta", alpha, beta, shape=data.group_count)
    pm.Binomial("y", data.size, theta[data.group], observed=data.outcome)


def _nested_binomial(engine: Engine, centred: bool) -> None:
    data, concentration = engine.data, _prior(engine, "concentration")
    region = pt.sigmoid(_levels(engine, len(data.parent_labels), centred))
    alpha, beta = concentration * region, concentration * (1 - region)
    own = pm.Beta("own", alpha[data.parent], beta[data.parent])
    pm.Deterministic("theta", pt.concatenate([region, own]))
    pm.Binomial("y", data.size, own[data.group], observed=data.outcome)


def _gamma_rates(engine: Engine, name: str, shape: Any, mean: Any, centred: bool) -> Any:
    data = engine.data
    if centred:
        rates = pm.Gamma(name, shape, shape / mean, shape=data.group_count)
    else:
        rates = pm.Deterministic(name, mean * pm.Gamma("z", shape, shape, shape=data.group_count))
    expected = rates[data.group] * data.size * pt.exp(_covariates(engine))
    pm.Poisson("y", expected, observed=data.outcome)
    return rates


def _poisson(engine: Engine, centred: bool) -> None:
    rate, shape = _prior(engine, "rate"), _prior(engine, "shape")
    pm.Deterministic("between_sd", rate / pt.sqrt(shape))
    _gamma_rates(engine, "theta", shape, rate, centred)


def _nested_poisson(engine: Engine, centred: bool) -> None:
    region = pt.exp(_levels(engine, len(engine.data.parent_labels), centred))
    own = _gamma_rates(engine, "own", _prior(engine, "shape"), region[engine.data.parent], centred)
    pm.Deterministic("theta", pt.concatenate([region, own]))


def _logistic(engine: Engine, centred: bool) -> None:
    data = engine.data
    level = _levels(engine, data.group_count, centred)
    pm.Deterministic("effect", level - pm.modelcontext(None)["mu"])
    logit = level[data.group] + _covariates(engine)
    if (data.size == 1).all():
        pm.Bernoulli("y", logit_p=logit, observed=data.outcome)
    else:
        pm.Binomial("y", data.size, logit_p=logit, observed=data.outcome)


_MODELS = {
    "normal": _normal,
    "regression": _regression,
    "binomial": _binomial,
    "nested_binomial": _nested_binomial,
    "poisson": _poisson,
    "nested_poisson": _nested_poisson,
    "logistic": _logistic,
}


def pymc_model(engine: Engine, centred: bool) -> Any:
    with pm.Model() as model:
        _MODELS[choose_engine(engine.model).textbook](engine, centred)
    return model


def nutpie_sampler(engine: Engine, compiled: Any, adaptation: str) -> Sampler:
    def run(draws: int, seed: int, limit: float) -> Run:
        with measured() as usage:
            running = nutpie.sample(
                compiled,
                draws=draws,
                chains=CHAINS,
                cores=CORES,
                seed=seed,
                adaptation=adaptation,
                save_warmup=False,
                progress_bar=False,
                blocking=False,
            )
            try:
                trace = running.wait(timeout=limit)
            except TimeoutError:
                running.cancel()
                raise
        return collect(
            engine,
            lambda name: trace.posterior[name].to_numpy().reshape(CHAINS * draws, -1),
            usage,
            int(trace.sample_stats["diverging"].sum()),
        )

    return run
