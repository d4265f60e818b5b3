"""The priors that the config and the manual promise, and their densities by SciPy."""

import math
import re

import numpy as np
from scipy import stats

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.verify.audit import arms
from partialpool.verify.audit.rows import MismatchError, PlainRows

Written = tuple[str, list[float]]  # a distribution's name and its arguments


def read(text: str) -> Written:
    name, *numbers = re.findall(r"[^\s(),]+", text)
    return name, list(map(float, numbers))


def log_prior(prior: Written, x: Floats) -> Floats:
    """Cutting a prior at 0 changes only its constant."""
    match prior:
        case "flat", []:
            found = 0 * x
        case "power", [k]:
            found = k * np.log(x)
        case "uniform", [lower, upper]:
            found = stats.uniform.logpdf(x, lower, upper - lower)
        case "exponential", [rate]:
            found = stats.expon.logpdf(x, scale=1 / rate)
        case "gamma", [shape, rate]:
            found = stats.gamma.logpdf(x, shape, scale=1 / rate)
        case "lognormal", [log_mean, sd]:
            found = stats.norm.logpdf(np.log(x), log_mean, sd) - np.log(x)
        case "pareto", [minimum, shape]:
            found = stats.pareto.logpdf(x, shape, scale=minimum)
        case "lkj", [eta]:
            found = stats.beta.logpdf((1 + x) / 2, eta, eta)
        case name, arguments:
            law = getattr(stats, {"normal": "norm", "student_t": "t"}.get(name, name))
            found = law.logpdf(x, *arguments)
    return np.asarray(found)


def log_priors(priors: dict[str, Written], rows: PlainRows, state: dict[str, Floats]) -> Floats:
    categories: dict[str, list[str]] = {}
    for name, column in rows.columns.items():
        categories.setdefault(column.source, []).extend([f"coef[{name}]"] * column.is_category)
    found = []
    for name, (law, arguments) in priors.items():
        if law == "averaged":
            level = np.log(state[name]) if name == "rate" else state[name]
            mean = sum(state[k] / (len(coded) + 1) for coded in categories.values() for k in coded)
            found.append(stats.norm.logpdf(level + mean, *arguments) - level * (name == "rate"))
        elif law != "contrast":
            found.append(log_prior((law, arguments), state[name]))
    for coded in categories.values():
        if tied := [name for name in coded if priors[name][0] == "contrast"]:
            scaled = np.transpose([state[name] / priors[name][1][0] for name in tied])
            found.append(stats.multivariate_normal.logpdf(scaled, cov=(np.eye(len(tied)) + 1) / 2))
    return np.asarray(sum(found))


def require_promised(printed: dict[str, Written], model: Model, rows: PlainRows) -> None:
    """Each prior must be the user's most specific one, or else the default of docs/models.md."""
    of_rows = _of_counts if model.likelihood.is_count else _of_measurements
    defaults = (of_rows if rows.counts is None else _of_arms)(model, rows)
    for name, column in rows.columns.items():
        if column.is_category:
            defaults[f"coef[{name}]"] = "contrast", defaults[f"coef[{name}]"][1][1:]
            first = next(k for k in ("mu[intercept]", "mu", "rate") if k in defaults)
            defaults[first] = "averaged", defaults[first][1]
    if defaults.keys() != printed.keys():
        raise MismatchError(f"the parameters should be {', '.join(defaults)}")
    for name, (law, arguments) in printed.items():
        keys = (name, re.sub("=.*", "]", name), name.split("[")[0])
        wanted = next((read(model.priors[k]) for k in keys if k in model.priors), defaults[name])
        slack = 1e-6 * np.abs(arguments).min(initial=np.inf, where=np.not_equal(arguments, 0))
        if law != wanted[0] or not np.allclose(arguments, wanted[1], 1e-6, min(slack, 1e-6)):
            numbers = ", ".join(f"{number:g}" for number in wanted[1])
            raise MismatchError(f"the prior of {name} should be {wanted[0]}({numbers})")


def _steps(rows: PlainRows) -> dict[str, float]:
    """An ordinary change in each predictor."""
    found = {}
    for name, column in rows.columns.items():
        x = column.values
        sd = math.sqrt(np.cov(x, aweights=rows.size, ddof=0))
        found[name] = (np.ptp(x) if np.isin(x, [x.min(), x.max()]).all() else sd) or 1.0
    return found


def _reach(rows: PlainRows, steps: dict[str, float]) -> float:
    """h: how far from the data the intercept holds, along these predictors."""
    numeric = (name for name in steps if not rows.columns[name].is_category)
    means = (np.average(rows.columns[n].values, weights=rows.size) / steps[n] for n in numeric)
    return math.sqrt(1 + sum(mean**2 for mean in means))


def _of_measurements(model: Model, rows: PlainRows) -> dict[str, Written]:
    steps, y = _steps(rows), rows.outcome
    noise = (model.known_sd or 0) ** 2 if rows.se is None else 1 / np.median(1 / rows.se**2)
    s, of = math.sqrt(y.var() + noise), "[intercept]" * model.by_coefficient
    found = {f"coef[{name}]": ("normal", [0, 10 * s / step]) for name, step in steps.items()}
    found[f"mu{of}"] = "normal", [y.mean(), 10 * s * _reach(rows, steps)]
    between = math.sqrt(y.var() + 4 * noise)
    far = _reach(rows, {name: steps[name] for name in model.slopes})
    found[f"tau{of}"] = "student_t", [3, 0, between * far]
    for name in model.slopes:
        found[f"mu[{name}]"] = found.pop(f"coef[{name}]")
        found[f"tau[{name}]"] = "student_t", [3, 0, between / steps[name]]
        if model.groups.correlated:
            found[f"rho[intercept,{name}]"] = "lkj", [0.5 if far > 3 else 2]
    if not noise:
        found["sigma"] = "student_t", [3, 0, s]
    return found


def _of_arms(model: Model, rows: PlainRows) -> dict[str, Written]:
    assert rows.counts is not None
    steps, unit = _steps(rows), arms.prior_unit(model.family, rows.counts)
    sd = unit * (5 if model.family == "risk_difference" else 2.5)
    found = {f"coef[{name}]": ("normal", [0, sd / step]) for name, step in steps.items()}
    found["mu"] = "normal", [0, sd * _reach(rows, steps)]
    studies = len(np.unique(rows.group))
    return found | {"tau": ("student_t", [3, 0, unit * math.sqrt(0.25 + 4 / studies)])}


def _of_counts(model: Model, rows: PlainRows) -> dict[str, Written]:
    steps, n = _steps(rows), np.bincount(rows.group, rows.size)
    y, n = np.bincount(rows.group, rows.outcome)[n > 0], n[n > 0]
    bounded, wide = model.likelihood.has_trials, 2.5 * _reach(rows, steps)
    p, q = (max((k.sum() + 0.5) / (n.sum() + bounded), np.mean(k / n)) for k in (y, n - y))
    found = {f"coef[{name}]": ("normal", [0, 2.5 / step]) for name, step in steps.items()}
    if model.has_normal_effects:
        pooled = (y.sum() + 0.5) / ((n - y).sum() + 0.5 if bounded else n.sum())
        centre = math.log(pooled) - np.average(rows.offset, weights=rows.size)
        found |= {"mu": ("normal", [centre, wide]), "tau": ("student_t", [3, 0, 1])}
    elif bounded:
        found["rate"] = "beta", [max(1, 0.2 / q), max(1, 0.2 / p)]
    else:
        found["rate"] = ("lognormal", [math.log(p), wide]) if steps else ("exponential", [0.2 / p])
    if model.dispersed:
        found["dispersion"] = "lognormal", [2 - math.log(p * q) if bounded else 2, 2.5]
    if model.groups.population == "beta":
        found["concentration"] = "lognormal", [2 - math.log(p * q), 2.5]
    elif model.groups.population == "gamma":
        found["shape"] = "lognormal", [2, 2.5]
    return found
