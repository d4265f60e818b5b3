"""Each Stan program's density, and its Python twin's, against 60-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest

from partialpool.engines.choice import choose_engine
from partialpool.integrate.conditionals import LINKS, Point
from partialpool.sampler.stan_run import StanRun
from partialpool.sampler.warping import NO_WARP
from tests.support.fitting import engine_of

mp.mp.dps = 60
Y, N = [3, 9, 0, 140, 6, 1], [20, 30, 15, 10**6, 6, 1]
Z = [0.3, -1, 2, 0.1, 0.7, -0.4]

POSITIVE = {
    "flat": lambda x: 0,
    "power(-0.5)": lambda x: -mp.log(x) / 2,
    "uniform(0.5, 40)": lambda x: 0,
    "normal(1, 20)": lambda x: mp.log(mp.npdf(x, 1, 20)),
    "student_t(3, 1, 2)": lambda x: -2 * mp.log(1 + (x - 1) ** 2 / 12),
    "cauchy(1, 2)": lambda x: -mp.log(4 + (x - 1) ** 2),
    "exponential(0.1)": lambda x: -x / 10,
    "gamma(3, 0.1)": lambda x: 2 * mp.log(x) - x / 10,
    "lognormal(1, 2)": lambda x: mp.log(mp.npdf(mp.log(x), 1, 2) / x),
    "pareto(0.5, 2)": lambda x: -3 * mp.log(x),
}


def natural(engine, node):
    """The hyperparameters that the node fixes, and the log Jacobian of the map to them."""
    names, size = [c.parameter for c in engine.coordinates], len(node)
    step = 1e-3 * np.eye(size)
    found = engine.hyperparameters(np.vstack([node, *(node + k * step for k in (1, -1, 2, -2))]))
    assert all(isinstance(found[name], Point) for name in names)
    linked = np.column_stack([LINKS[found[name].support][0](found[name].mean) for name in names])
    up, down, far_up, far_down = linked[1:].reshape(4, size, size)
    log_jacobian = np.linalg.slogdet((8 * (up - down) - (far_up - far_down)) / 12e-3)[1]
    values = {name: mp.mpf(found[name].mean[0, 0]) for name in names}
    for name, x in values.items():
        slope = {"real": 1, "positive": x, "probability": x * (1 - x), "correlation": 1 - x * x}
        log_jacobian += mp.log(slope[found[name].support])
    return values, log_jacobian


def assert_densities(engine, exact, nodes, executable, folder):
    nodes, rng = np.array(nodes, dtype=float), np.random.default_rng(1)
    standard = rng.normal(size=(len(nodes), engine.latent_count))
    wanted = []
    for node, z in zip(nodes, standard, strict=True):
        values, log_jacobian = natural(engine, node)
        if engine.latent_count:
            located = engine.natural(node[None]).located
            values["effects"] = [
                mp.mpf(u) for u in located.effect_mean[0] + located.effect_sd[0] * z
            ]
            log_jacobian += np.log(located.effect_sd).sum()
            log_jacobian += sum(mp.log(mp.npdf(u, 0, values["tau"])) for u in values["effects"])
        wanted.append(exact(values) + log_jacobian)
    wanted = pytest.approx([float(value - wanted[0]) for value in wanted], rel=1e-8, abs=2e-6)
    run = StanRun(
        executable(choose_engine(engine.model).program), engine.stan_data(np.arange(2)), folder
    )
    run.add_data(NO_WARP)
    found = run.log_densities(np.hstack([nodes, standard]))
    assert found - found[0] == wanted
    if not engine.latent_count:
        found = engine.log_density(nodes)
        assert found - found[0] == wanted


def beta_binomial(y, n, rate, kappa):
    a, b = rate * kappa, (1 - rate) * kappa
    return mp.log(mp.beta(a + y, b + n - y) / mp.beta(a, b))


def negative_binomial(y, mean, shape):
    rising = mp.loggamma(shape + y) - mp.loggamma(shape)
    return rising + shape * mp.log(shape / (shape + mean)) + y * mp.log(mean / (shape + mean))


def gaussian(y, covariance):
    covariance, y = mp.matrix(covariance), mp.matrix(list(y))
    return -(mp.log(mp.det(covariance)) + (y.T * mp.lu_solve(covariance, y))[0]) / 2


EXTREME = [-25, -3, 2, 12, 30, 70]  # along the log concentration or shape


def test_binomial(executable, tmp_path):
    def exact(v):
        prior = mp.log(v["rate"]) + 2 * mp.log(1 - v["rate"]) - 1.5 * mp.log(v["concentration"])
        return prior + sum(
            beta_binomial(y, n, v["rate"], v["concentration"]) for y, n in zip(Y, N, strict=True)
        )

    engine = engine_of(
        "binomial", Y, N, priors={"rate": "beta(2, 3)", "concentration": "power(-1.5)"}
    )
    assert_densities(
        engine, exact, [[0, 0], *([u, np.sin(u)] for u in EXTREME)], executable, tmp_path
    )


def test_poisson(executable, tmp_path):
    def exact(v):
        means = [v["rate"] * n * mp.exp(v["coef[z]"] * z) for n, z in zip(N, Z, strict=True)]
        prior = -2 * v["rate"] - v["coef[z]"] ** 2 / 2
        return prior + sum(
            negative_binomial(y, m, v["shape"]) for y, m in zip(Y, means, strict=True)
        )

    priors = {"rate": "exponential(2)", "shape": "flat", "coef": "normal(0, 1)"}
    engine = engine_of("poisson", Y, N, covariates={"z": Z}, center=False, priors=priors)
    nodes = [[0, 0, 0], *([u, np.sin(u), np.cos(u)] for u in EXTREME)]
    assert_densities(engine, exact, nodes, executable, tmp_path)


@pytest.mark.parametrize("prior", POSITIVE)
def test_normal_under_every_prior(prior, executable, tmp_path):
    y, se = [3.0, -2.0, 0.001, 40.0], [1.0, 5.0, 1e-4, 1e2]

    def exact(v):
        matrix = [
            [25 + (i == j) * (v["tau"] ** 2 + mp.mpf(se[i]) ** 2) for j in range(4)]
            for i in range(4)
        ]
        return POSITIVE[prior](v["tau"]) + gaussian(y, matrix)

    engine = engine_of("normal", y, se=se, priors={"mu": "normal(0, 5)", "tau": prior})
    far = [] if prior.startswith(("uniform", "pareto")) else [[-25], [20]]
    assert_densities(engine, exact, [[0], [-3], [1], [4], *far], executable, tmp_path)


@pytest.mark.parametrize("origin", [1, 60])
def test_regression(origin, executable, tmp_path):
    rng, group = np.random.default_rng(3), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3])
    x, z = rng.normal(size=(2, 11))
    y, x = 1e6 + rng.normal(size=11) + 3 * group * (1 + x), x + origin

    def exact(v):
        a, b, rho = v["tau[intercept]"], v["tau[x]"], v["rho[intercept,x]"]

        def entry(i, j):
            s, t = mp.mpf(x[i]), mp.mpf(x[j])
            own = a * a + rho * a * b * (s + t) + b * b * s * t
            return (
                10**14 * (1 + s * t + mp.mpf(z[i]) * z[j])
                + (group[i] == group[j]) * own
                + (i == j) * v["sigma"] ** 2
            )

        prior = (
            2 * mp.log(1 - rho * rho) + POSITIVE["cauchy(1, 2)"](a) + POSITIVE["cauchy(1, 2)"](b)
        )
        return prior + gaussian(y, [[entry(i, j) for j in range(11)] for i in range(11)])

    priors = {
        "mu": "normal(0, 1e7)",
        "coef": "normal(0, 1e7)",
        "tau": "cauchy(1, 2)",
        "sigma": "flat",
        "rho": "lkj(3)",
    }
    engine = engine_of(
        "regression", y, group=group, x=x, covariates={"z": z}, center=False, priors=priors
    )
    assert bool(engine.pivot) == (origin > 1)
    nodes = [[0, 0, 0, 0], [1, -1, 0.5, 0.7], [0, 0, -7, -1], [-1, -1, 9, 0], [8, 8, 0, 1]]
    nodes += [[-15, 0, 0, 0], [0, -15, 0, 4], [12, 0, 0, 0]] * (origin == 1)
    assert_densities(engine, exact, nodes, executable, tmp_path)


@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_three_levels(model, executable, tmp_path):
    spread = "concentration" if model == "binomial" else "shape"

    def exact(v):
        total = -(v["mu"] ** 2) / 8 - v["tau"]
        for cell, (y, n) in enumerate(zip(Y, N, strict=True)):
            odds = mp.exp(v["mu"] + v["effects"][cell // 2])
            if model == "binomial":
                total += beta_binomial(y, n, odds / (1 + odds), v[spread])
            else:
                total += negative_binomial(y, odds * n, v[spread])
        return total

    priors = {"mu": "normal(0, 2)", "tau": "exponential(1)", spread: "flat"}
    engine = engine_of(model, Y, N, per_region=2, priors=priors)
    nodes = [[0, 0, 0], [0, -20, 1], *([u, np.cos(u), np.sin(u)] for u in EXTREME)]
    assert_densities(engine, exact, nodes, executable, tmp_path)


@pytest.mark.parametrize("trials", [N, [1] * 6])
def test_logistic(trials, executable, tmp_path):
    successes = np.minimum(Y, trials).tolist()

    def exact(v):
        total = -(v["mu"] ** 2 + v["coef[z]"] ** 2) / 8 - v["tau"]
        for row, (y, n, z) in enumerate(zip(successes, trials, Z, strict=True)):
            logit = v["mu"] + v["effects"][row // 2] + v["coef[z]"] * z
            total += y * logit - n * mp.log(1 + mp.exp(logit))
        return total

    priors = {"mu": "normal(0, 2)", "coef": "normal(0, 2)", "tau": "exponential(1)"}
    group = np.arange(6) // 2
    engine = engine_of(
        "logistic", successes, trials, group=group, covariates={"z": Z}, center=False, priors=priors
    )
    assert_densities(
        engine, exact, [[0, 0, 0], [-25, 1, 1], [2, -2, 0], [0, 9, -9]], executable, tmp_path
    )
