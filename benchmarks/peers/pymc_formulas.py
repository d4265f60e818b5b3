"""Any formula in PyMC, with every effect sampled, on the rows as they are.

`case` is what description.py makes.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm

from benchmarks.peers.pymc_parts import normal_effects, observe_successes


def _effects(case: Any, block: Any, centred: bool, reported: dict[str, Any]) -> Any:
    """By level and column."""
    name, size = str(len(reported)), len(block.sds)
    nu, _, scale = case.priors[block.sds[0]][1]
    if size == 1:
        reported[block.sds[0]] = sd = pm.HalfStudentT(f"sd {name}", nu=nu, sigma=scale)
        return normal_effects(f"effects {name}", 0, sd, block.levels, centred)[:, None]
    eta, shape = case.priors[block.correlations[0]][1][0], (block.levels, size)
    sds = pm.HalfStudentT.dist(nu=nu, sigma=scale, shape=size)
    root = pm.LKJCholeskyCov(f"root {name}", n=size, eta=eta, sd_dist=sds)[0]
    covariance = block.uncentre @ root @ root.T @ block.uncentre.T
    taus = [covariance[a, a] ** 0.5 for a in range(size)]
    reported |= dict(zip(block.sds, taus, strict=True))
    for key, (a, b) in zip(block.correlations, combinations(range(size), 2), strict=True):
        reported[key] = covariance[a, b] / taus[a] / taus[b]
    if centred:
        standard = pm.MvNormal(f"effects {name}", np.zeros(size), chol=root, shape=shape)
    else:
        standard = pm.Normal(f"effects {name}", shape=shape) @ root.T
    return standard @ block.uncentre.T


def _observe(case: Any, linear: Any, reported: dict[str, Any]) -> None:
    for name in case.priors.keys() & {"dispersion", "shape"}:
        reported[name] = pm.LogNormal(name, *case.priors[name][1])
    dispersion, y = reported.get("dispersion"), case.outcome
    if case.family in ("gaussian", "lognormal"):
        sd = case.known_sds
        if "sigma" in case.priors:
            nu, _, scale = case.priors["sigma"][1]
            reported["sigma"] = own = pm.HalfStudentT("sigma", nu=nu, sigma=scale)
            sd = own if sd is None else pm.math.sqrt(own**2 + sd**2)
        pm.Normal("y", linear, sd, observed=y if case.family == "gaussian" else np.log(y))
    elif case.family == "binomial":
        observe_successes(case, linear, dispersion)
    elif case.family == "gamma":
        pm.Gamma("y", reported["shape"], reported["shape"] * pm.math.exp(-linear), observed=y)
    elif case.family == "ordinal":
        cuts = pm.math.stack([reported[name] for name in case.locations[: case.cuts]])
        pm.OrderedLogistic("y", linear, cuts, compute_p=False, observed=y.astype(int))
    elif dispersion is None:
        pm.Poisson("y", case.size * pm.math.exp(linear), observed=y)
    else:
        pm.NegativeBinomial("y", mu=case.size * pm.math.exp(linear), alpha=dispersion, observed=y)


def build(case: Any, centred: bool) -> tuple[list[Any], list[Any]]:
    """In the current model. Returns the population's parameters and the raw effects."""
    standard, cuts = pm.Normal("locations", shape=len(case.locations)), case.cuts
    values = np.linalg.inv(case.prior_rows) @ (standard + case.prior_targets)
    reported = {name: values[at] for at, name in enumerate(case.locations)}
    if cuts:
        is_ordered = (values[1:cuts] > values[: cuts - 1]).all()
        pm.Potential("order", pm.math.switch(is_ordered, 0, -np.inf))
    linear, raw = case.fixed @ values[cuts:] + case.offset, []
    for block in case.blocks:
        effects = _effects(case, block, centred, reported)
        for at, column in enumerate(block.columns.T):
            raw.append(effects[:, at])
            linear = linear + raw[-1][block.index] * (1 if (column == 1).all() else column)
    _observe(case, linear, reported)
    return [reported[name] for name in case.population], raw
