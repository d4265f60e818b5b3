"""Formulas against long PyMC runs of the same models and default priors.

Usage, with the `peers` extra installed: python -m benchmarks.pymc_formulas [--draws 2500] NAME...

The names are those of tests/support/formulas.py. PyMC samples every effect, on the raw rows. The
mean and sd of each parameter and of each raw effect are compared with the analytic route's, in
standard errors of the two together.
"""

import argparse
import sys
from typing import Any

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats
from scipy.special import ndtri

from partialpool.engines.analytic.solution import solve
from partialpool.engines.multilevel.core import Multilevel
from tests.support.formulas import formula_engine, keys_of, table_of

CHAINS = 4


def _effects(engine: Multilevel, block: Any, reported: dict[str, Any]) -> Any:
    """By level and column."""
    prior, size = engine.priors[block.sds[0]], len(block.sds)
    factor, name = engine.data.factors[block.term], f"{block.term} {block.columns.start}"
    spread = {"nu": prior.arguments[0], "sigma": prior.arguments[2]}
    if size == 1:
        root = pm.HalfStudentT(f"sd {name}", **spread).reshape((1, 1))
    else:
        shape = engine.priors[block.correlations[0]].arguments[0]
        sds = pm.HalfStudentT.dist(**spread, shape=size)
        root = block.uncentre @ pm.LKJCholeskyCov(f"root {name}", n=size, eta=shape, sd_dist=sds)[0]
    covariance = root @ root.T
    taus = [covariance[a, a] ** 0.5 for a in range(size)]
    pairs = [(a, b) for a in range(size) for b in range(a + 1, size)]
    reported |= dict(zip(block.sds, taus, strict=True))
    for key, (a, b) in zip(block.correlations, pairs, strict=True):
        reported[key] = covariance[a, b] / taus[a] / taus[b]
    return pm.Normal(f"standard {name}", shape=(len(factor.labels), size)) @ root.T


def _observe(engine: Multilevel, linear: Any, reported: dict[str, Any]) -> None:
    data, family = engine.data, engine.model.family
    for name in ("dispersion", "shape"):
        if name in engine.priors:
            reported[name] = pm.LogNormal(name, *engine.priors[name].arguments)
    if family == "gaussian":
        nu, _, scale = engine.priors["sigma"].arguments
        reported["sigma"] = pm.HalfStudentT("sigma", nu=nu, sigma=scale)
        pm.Normal("y", linear, reported["sigma"], observed=data.outcome)
    elif family == "binomial":
        pm.Binomial("y", data.size.astype(int), logit_p=linear, observed=data.outcome)
    elif family == "gamma":
        shape = reported["shape"]
        pm.Gamma("y", shape, shape * pm.math.exp(-linear), observed=data.outcome)
    elif family == "ordinal":
        cuts = pm.math.stack([reported[name] for name in engine.locations.cuts])
        pm.OrderedLogistic("y", linear, cuts, compute_p=False, observed=data.outcome.astype(int))
    elif engine.model.dispersed:
        mean = data.size * pm.math.exp(linear)
        pm.NegativeBinomial("y", mu=mean, alpha=reported["dispersion"], observed=data.outcome)
    else:
        pm.Poisson("y", data.size * pm.math.exp(linear), observed=data.outcome)


def _build(engine: Multilevel) -> None:
    data, locations = engine.data, engine.locations
    rows, targets = engine.prior_rows
    used = np.abs(rows).any(axis=1)
    standard = pm.Normal("locations", shape=len(locations.names))
    values = np.linalg.inv(rows[used]) @ (standard + targets[used])
    reported = {name: values[at] for at, name in enumerate(locations.names)}
    cuts = len(locations.cuts)
    if cuts:
        pm.Potential(
            "order", pm.math.switch((values[1:cuts] > values[: cuts - 1]).all(), 0, -np.inf)
        )
    linear, raw = data.fixed_matrix()[:, bool(cuts) :] @ values[cuts:], []
    for block in engine.scales.blocks:
        effects = _effects(engine, block, reported)
        columns = data.varying_matrix(block.term)[:, block.columns]
        linear = linear + (effects[data.factors[block.term].index] * columns).sum(axis=1)
        raw.append(effects.T.ravel())
    _observe(engine, linear, reported)
    population = pm.math.stack([reported[name] for name in engine.population])
    pm.Deterministic("reported", pm.math.concatenate([population, *raw]))


def compare(name: str, draws: int, accept: float) -> bool:
    engine = formula_engine(table_of(name), **keys_of(name))
    solution = solve(engine, 1)
    groups, error = solution.tables.groups, solution.accuracy.error
    tables = [solution.tables.population[: len(engine.population)]]
    tables.append(groups[groups["parameter"].str.startswith("effect[")])
    mean, sd = np.vstack([table[["mean", "sd"]] for table in tables]).T
    with pm.Model():
        _build(engine)
        trace = pm.sample(
            draws, chains=CHAINS, cores=1, random_seed=1, target_accept=accept,
            nuts_sampler="nutpie", progressbar=False, compute_convergence_checks=False,
            var_names=["reported"],
        )  # fmt: skip
    standard = np.moveaxis((trace.posterior["reported"].to_numpy() - mean) / sd, 2, 0)
    standard, scores = standard[np.isfinite(sd)], []
    for values, wanted, share in ((standard, 0, 1), (standard**2, 1, 2)):
        variance = values.var(axis=(1, 2)) / array_stats.ess(values, method="mean")
        scores.append(
            (values.mean(axis=(1, 2)) - wanted) / np.sqrt(variance + (share * error) ** 2)
        )
    worst, count = np.abs(scores).max(), np.size(scores)
    limit = -ndtri(0.001 / count / 2)
    print(
        f"{name}: the largest of {count:,} differences is {worst:.1f} standard errors (limit "
        f"{limit:.1f}). PyMC had {int(trace.sample_stats['diverging'].sum())} divergences, and an "
        f"effective sample of at least {array_stats.ess(standard, method='mean').min():.0f}.",
        flush=True,
    )
    return bool(worst <= limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--draws", type=int, default=2500)
    parser.add_argument("--accept", type=float, default=0.9, help="PyMC's target_accept")
    asked = parser.parse_args()
    agreed = [compare(name, asked.draws, asked.accept) for name in asked.names]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
