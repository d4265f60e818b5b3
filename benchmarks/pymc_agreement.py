"""The adjusted models against a long PyMC run of the same model and priors.

Usage, with the `peers` extra installed: python -m benchmarks.pymc_agreement [--draws 10000]

PyMC samples every effect, on the raw rows. Each mean and sd of both tables is compared with the
analytic route's, in Monte Carlo standard errors.
"""

import argparse
import sys
from typing import Any

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats
from scipy.special import ndtri

from partialpool.arrays import Floats
from partialpool.engines.base import coefficient_names
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.model.priors.density import location_moments
from partialpool.tabulation import population_draws
from tests.support.fitting import fit
from tests.support.real_data import real_engine

CHAINS = 4


def _shared_priors(engine: Engine) -> tuple[Any, Any, Any]:
    df, _, scale = engine.priors["tau"].arguments
    names = ["mu", *coefficient_names(engine.data)]
    mean, precision = location_moments([engine.priors[name] for name in names])
    location = pm.MvNormal("location", mean, tau=precision)
    mu, coef = pm.Deterministic("mu", location[0]), pm.Deterministic("coef", location[1:])
    return mu, pm.HalfStudentT("tau", df, scale), coef


def _published(engine: Engine, hyper: list[Floats], raw: Floats) -> Floats:
    """Every row of both tables. The audit, not this comparison, checks the standardising."""
    state = {name: v.ravel() for name, v in zip(engine.population, hyper, strict=True)}
    standard = engine.standard
    effects = {standard.raw_names[0]: raw.reshape(len(raw), -1).T}
    groups = np.hstack(list(standard.publish(state, effects, standard.traits).values()))
    rows = np.vstack([*population_draws(engine, state).values(), groups.T])
    return rows.reshape(len(rows), CHAINS, -1)


def _sample(draws: int) -> dict[str, Floats]:
    """With the chains and draws on the last two axes."""
    trace = pm.sample(
        draws,
        chains=CHAINS,
        nuts_sampler="nutpie",
        target_accept=0.9,
        random_seed=1,
        progressbar=False,
    )
    print(f"  PyMC: {int(trace.sample_stats['diverging'].sum())} divergences")
    return {
        name: np.moveaxis(v.values, (0, 1), (-2, -1))
        for name, v in trace.posterior.data_vars.items()
    }


def _logistic(engine: Engine, draws: int) -> Floats:
    data, design = engine.data, engine.data.covariate_matrix()
    with pm.Model():
        mu, tau, coef = _shared_priors(engine)
        effect = pm.Deterministic("effect", tau * pm.Normal("z", shape=data.group_count))
        pm.Binomial(
            "y", data.size, logit_p=mu + effect[data.group] + design @ coef, observed=data.outcome
        )
        found = _sample(draws)
    return _published(engine, [found["mu"], found["tau"], *found["coef"]], found["effect"])


def _three_level_poisson(engine: Engine, draws: int) -> Floats:
    data = engine.data
    with pm.Model():
        mu, tau, coef = _shared_priors(engine)
        shape = pm.LogNormal("shape", *engine.priors["shape"].arguments)
        region = pm.LogNormal("region", mu, tau, shape=len(data.parent_labels))
        theta = pm.Deterministic(
            "theta", region[data.parent] * pm.Gamma("own", shape, shape, shape=data.group_count)
        )
        pm.Poisson(
            "y",
            theta[data.group] * data.size * pm.math.exp(data.covariate_matrix() @ coef),
            observed=data.outcome,
        )
        found = _sample(draws)
    hyper = [found["mu"], found["tau"], found["shape"], *found["coef"]]
    return _published(engine, hyper, np.concatenate([found["region"], found["theta"]]))


def agrees(name: str, draws: int) -> bool:
    print(name)
    engine = real_engine(name)
    ours = fit(engine)
    theirs = (
        _logistic if choose_engine(engine.model).program == "logistic" else _three_level_poisson
    )(engine, draws)
    tables, error = ours.solution.tables, ours.solution.accuracy.error
    mean, sd, median = np.vstack(
        [t[["mean", "sd", "q50"]] for t in (tables.population, tables.groups)]
    ).T
    below = (theirs < median[:, None, None]) * 1.0
    light = np.concatenate(list(ours.solution.kurtosis.values())) < 20  # else no stable moments
    scores = [
        (
            (below.mean(axis=(1, 2)) - 0.5)
            / np.hypot(array_stats.mcse(below), ours.solution.accuracy.cdf_error)
        )
    ]
    for method, wanted, found in (
        ("mean", mean, theirs.mean((1, 2))),
        ("sd", sd, theirs.std((1, 2))),
    ):
        scores.append(
            ((found - wanted) / np.hypot(array_stats.mcse(theirs, method=method), error * sd))[
                light
            ]
        )
    z = np.concatenate(scores)
    limit = -ndtri(0.01 / 2 / len(z))
    divergences, typical = ours.sample.statistics["diverging"].sum(), np.sqrt(np.mean(z**2))
    print(f"  ours: verified {ours.verdict.passed}, {divergences:.0f} divergences")
    print(f"  {len(z)} comparisons: largest |z| {np.abs(z).max():.2f} (limit {limit:.2f})")
    print(f"  root mean square of z {typical:.2f}")
    return ours.verdict.passed and bool(np.abs(z).max() < limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10_000)
    draws = parser.parse_args().draws
    results = [agrees(name, draws) for name in ("medpar", "Contraception", "Mmmec")]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
