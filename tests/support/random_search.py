"""Random analyses, ordinary or extreme."""

import signal
import traceback
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from partialpool import engines
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.results import QUANTILE_COLUMNS
from tests.support.fitting import Fit, engine_of, fit

KINDS = ("binomial", "estimates", "normal", "regression", "poisson", "logistic", "nested")
_SHARES = np.array([4, 4, 3, 3, 3, 2, 1]) / 20
_HANG = 600  # seconds


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _measurements(rng: np.random.Generator, kind: str, groups: int, wild: bool) -> Engine:
    tau = _log_uniform(rng, *((1e-4, 1e4) if wild else (0.05, 3))) * (rng.uniform() > 0.1)
    unit = _log_uniform(rng, 1e-6, 1e6)
    sizes = 1 + rng.poisson(_log_uniform(rng, 2, 30), groups)
    group = np.arange(groups) if kind == "estimates" else np.repeat(np.arange(groups), sizes)
    x, z = rng.normal(size=(2, len(group)))
    covariates = {"z": z} if groups > 4 and rng.uniform() < 0.3 else None
    noise = np.exp(rng.normal(0, 3 if wild else 0.5, len(group))) if kind == "estimates" else 1.0
    y = (
        rng.normal(5, tau, groups)[group]
        + noise * rng.normal(size=len(group))
        + z * bool(covariates)
    )
    common = partial(engine_of, group=group, covariates=covariates)
    if kind != "regression":
        return common("normal", unit * y, se=unit * noise if kind == "estimates" else None)
    y += rng.normal(1, tau * rng.uniform(0, 2), groups)[group] * x
    correlated, center = map(bool, rng.uniform(size=2) < (0.5, 0.7))
    return common("regression", unit * y, x=x + rng.normal(), correlated=correlated, center=center)


def _counts(rng: np.random.Generator, kind: str, groups: int, wild: bool) -> Engine:
    tau = _log_uniform(rng, *((0.01, 5) if wild else (0.05, 1.5))) * (rng.uniform() > 0.1)
    per_region = int(rng.integers(2, 7)) if kind == "nested" else None
    model = str(rng.choice(["binomial", "poisson"])) if per_region else kind
    level = np.repeat(rng.normal(0, tau, groups), per_region or 1)
    level += rng.normal(0, rng.uniform(0, 0.5) * bool(per_region), len(level))
    adjusted = model != "binomial" and rng.uniform() < 0.4
    group = np.repeat(np.arange(len(level)), 3 if adjusted else 1)
    z = rng.normal(size=len(group))
    typical = _log_uniform(rng, *((1, 1e7) if wild else (5, 5000)))
    size = np.ceil(typical * np.exp(rng.normal(0, 1.5 if wild else 0.7, len(group)))).clip(max=1e9)
    risk = expit(rng.uniform(-12 if wild else -4, 1) + level[group] + 0.5 * z * adjusted)
    y = rng.poisson(size * risk) if model == "poisson" else rng.binomial(size.astype(int), risk)
    covariates = {"z": z} if adjusted else None
    return engine_of(model, y, size, group=group, covariates=covariates, per_region=per_region)


def _random_prior(rng: np.random.Generator, engine: Engine, name: str) -> str:
    """Within a factor of ten or so of the default's scale."""
    default, factor = engine.priors[name], _log_uniform(rng, 0.1, 10)
    kind, numbers = engine.model.kind_of(name), default.arguments
    if kind == "location":
        return str(rng.choice(["flat", f"normal({numbers[0]}, {numbers[1] * factor / 5})"]))
    if kind != "positive":
        return f"lkj({factor + 0.3})" if kind == "correlation" else f"beta({factor + 0.3}, 2)"
    scales = {"lognormal": np.exp(min(numbers[0], 50)), "exponential": 1 / numbers[0]}
    s = factor * scales.get(default.name, numbers[-1])
    choices = ["flat", "power(-1.5)", "power(-0.5)", f"uniform(0, {5 * s})", f"normal(0, {s})"]
    choices += [f"student_t(4, 0, {s})", f"cauchy(0, {s})", f"exponential({1 / s})"]
    choices += [f"gamma(2, {2 / s})", f"lognormal({np.log(s)}, 1)", f"pareto({s / 100}, 1.5)"]
    return str(rng.choice(choices))


def random_engine(seed: int, wild: bool, many: bool = False) -> Engine:
    rng = np.random.default_rng([seed, wild])
    kind = str(rng.choice(KINDS, p=None if many else _SHARES))
    groups = round(_log_uniform(rng, *((200, 5000) if many else (2, 300))))
    if kind in ("logistic", "nested"):  # Stan samples these effects
        groups = min(groups, 250 if many else 40)
    make = _measurements if kind in ("estimates", "normal", "regression") else _counts
    engine = make(rng, kind, groups, wild)
    if not wild:
        return engine
    priors = {
        name: _random_prior(rng, engine, name) for name in engine.priors if rng.uniform() < 0.5
    }
    return engines.build(engine.data, replace(engine.model, priors=priors))


def _is_possible(found: Fit) -> bool:
    """Quantiles in order, and within Chebyshev's reach of any mean and sd."""
    for table in (found.solution.tables.population, found.solution.tables.groups):
        quantiles = table[QUANTILE_COLUMNS].to_numpy()
        slack = 1e-12 * np.abs(quantiles[:, 1:]) + 1e-290
        distance = np.abs(quantiles - table[["mean"]].to_numpy()) - 1e-12 * np.abs(quantiles)
        far = distance > table[["sd"]].to_numpy() * [6.3, 1.75, 1.01, 1.75, 6.3]
        if not (np.diff(quantiles) >= -slack).all() or far.any():
            return False
    return True


def _hung(*_: object) -> None:
    raise TimeoutError


def examine(seed: int, wild: bool, many: bool = False) -> tuple[str, str]:
    """One of verified, rerun, refused, failed, impossible and crashed; and what happened."""
    signal.signal(signal.SIGALRM, _hung)
    signal.alarm(_HANG)
    try:
        engine = random_engine(seed, wild, many)
        found = fit(engine, seed)
    except UserError as error:
        return "refused", str(error)
    except Exception:
        return "crashed", traceback.format_exc()[-1500:]
    finally:
        signal.alarm(0)
    about = (
        f"{choose_engine(engine.model).textbook}, {len(engine.units)} units, {engine.model.priors}"
    )
    if not found.verdict.passed:
        return "failed", f"{about}: {' '.join(found.verdict.reasons)}"
    if not _is_possible(found):
        return "impossible", about
    return ("rerun" if found.verdict.notes else "verified"), about
