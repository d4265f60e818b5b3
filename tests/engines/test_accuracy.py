"""The analytic route against brute force: dense Gauss-Legendre grids on the textbook densities."""

import numpy as np
import pytest
from scipy import special, stats

from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.analytic.solution import solve
from partialpool.results import PROBABILITIES, QUANTILE_COLUMNS
from tests.support.fitting import engine_of

Y, N = np.array([3, 9, 1, 14, 6, 0]), np.array([20, 30, 15, 25, 40, 10])


def grid(*axes):
    """Each axis is (low, high, points). Returns flat coordinates and the log of their weights."""
    rules = []
    for low, high, count in axes:
        x, w = np.polynomial.legendre.leggauss(count)
        rules.append((low + (high - low) * (x + 1) / 2, np.log(w)))
    points, weights = (np.meshgrid(*part, indexing="ij") for part in zip(*rules, strict=True))
    return [axis.ravel() for axis in points], sum(weights).ravel()


def error(engine, log_weights, hyper, means, variances):
    """The largest error of a mean or sd in either table, in posterior sds."""
    weights = special.softmax(log_weights)
    hyper = [value if isinstance(value, tuple) else (value, 0 * value) for value in hyper]
    means = np.column_stack([*(mean for mean, _ in hyper), means])
    variances = np.column_stack([*(variance for _, variance in hyper), variances])
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    tables = solve(engine, 1).tables
    population = tables.population[tables.population["parameter"].isin(engine.population)]
    found = np.vstack([population[["mean", "sd"]], tables.groups[["mean", "sd"]]])
    return np.abs((found - np.column_stack([mean, sd])) / sd[:, None]).max()


def test_binomial():
    priors = {"rate": "beta(2, 3)", "concentration": "gamma(2, 0.1)"}
    (logit, log_kappa), log_weights = grid((-9, 6, 200), (-9, 7, 200))
    rate, kappa = special.expit(logit), np.exp(log_kappa)
    a, b = (rate * kappa)[:, None], ((1 - rate) * kappa)[:, None]
    log_weights += stats.beta.logpdf(rate, 2, 3) + np.log(rate * (1 - rate) * kappa)
    log_weights += stats.gamma.logpdf(kappa, 2, scale=10) + stats.betabinom.logpmf(Y, N, a, b).sum(
        1
    )
    hyper = [rate, kappa, a[:, 0], b[:, 0], stats.beta.std(a, b)[:, 0]]
    engine = engine_of("binomial", Y, N, priors=priors)
    assert error(engine, log_weights, hyper, *stats.beta.stats(a + Y, b + N - Y)) < 1e-6


def test_poisson():
    priors = {"rate": "lognormal(-1, 0.7)", "shape": "uniform(0.5, 30)"}
    (log_rate, log_shape), log_weights = grid((-7, 5, 200), (np.log(0.5), np.log(30), 80))
    rate, shape = np.exp(log_rate)[:, None], np.exp(log_shape)[:, None]
    log_weights += stats.norm.logpdf(log_rate, -1, 0.7) + log_shape
    log_weights += stats.nbinom.logpmf(Y, shape, shape / (shape + rate * N)).sum(axis=1)
    hyper = [rate[:, 0], shape[:, 0], (rate / np.sqrt(shape))[:, 0]]
    moments = stats.gamma.stats(shape + Y, scale=1 / (shape / rate + N))
    assert error(engine_of("poisson", Y, N, priors=priors), log_weights, hyper, *moments) < 1e-6


def condition(y, design, prior, noise):
    """For y = design @ w + noise, with a stack of prior covariances: evidence and w's moments."""
    covariance = design @ prior @ design.T + noise[..., None] * np.eye(len(y))
    inverse = np.linalg.inv(covariance)
    gain = prior @ design.T @ inverse
    estimators = -(np.linalg.slogdet(covariance)[1] + inverse @ y @ y) / 2
    return estimators, gain @ y, np.diagonal(prior - gain @ design @ prior, axis1=1, axis2=2)


@pytest.mark.parametrize("known", [True, False])
def test_normal_with_a_covariate(known):
    rng, group = np.random.default_rng(1), np.array([0, 0, 0, 1, 1, 2, 3, 3, 3, 3])
    z, y, se = rng.normal(size=4), rng.normal(size=10) + group, rng.uniform(0.5, 2, 10)
    scales, log_weights = grid((0, 6, 100), *([] if known else [(0.2, 4, 100)]))
    # The unknowns are mu, the coefficient, and each theta, which includes z's effect.
    loading = np.vstack([np.eye(2), np.column_stack([np.ones(4), z])])
    prior = 9 * loading @ loading.T + scales[0][:, None, None] ** 2 * np.diag([0, 0, 1, 1, 1, 1])
    noise = se[None] ** 2 if known else scales[1][:, None] ** 2
    estimators, mean, variance = condition(y, np.eye(6)[2 + group], prior, noise)
    priors = {"mu": "normal(0, 3)", "coef": "normal(0, 3)", "tau": "uniform(0, 6)"}
    priors |= {} if known else {"sigma": "uniform(0.2, 4)"}
    engine = engine_of(
        "normal",
        y,
        group=group,
        se=se if known else None,
        covariates={"z": z[group]},
        center=False,
        priors=priors,
    )
    hyper = [(mean[:, 0], variance[:, 0]), *scales, (mean[:, 1], variance[:, 1])]
    assert error(engine, log_weights + estimators, hyper, mean[:, 2:], variance[:, 2:]) < 1e-6


@pytest.mark.parametrize("correlated", [False, True])
def test_regression(correlated):
    rng, group = np.random.default_rng(2), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 3])
    x = rng.normal(size=12)
    y, x = rng.normal(size=12) * 0.7 + (group - 1.5) * x, x + 1
    axes = [(0, 12, 26), (0, 3, 18), (0.5, 2, 12), (0, np.pi, 20)]
    (level, slope, sigma, *angle), log_weights = grid(*axes[: 3 + correlated])
    rho = np.cos(angle[0]) if correlated else 0 * sigma
    log_weights += 1.5 * np.log1p(-(rho**2)) + stats.norm.logpdf(level, 0, axes[0][1] / 6)
    between = np.array([[level**2, rho * level * slope], [rho * level * slope, slope**2]])
    loading = np.vstack([np.eye(2), np.repeat(np.eye(2), 4, axis=0)])
    prior = np.tile(9 * loading @ loading.T, (len(sigma), 1, 1))
    prior[:, 2:, 2:] += np.kron(between.transpose(2, 0, 1), np.eye(4))
    design = np.eye(10)[2 + group] + x[:, None] * np.eye(10)[6 + group]
    estimators, mean, variance = condition(y, design, prior, sigma[:, None] ** 2)
    priors = {"mu": "normal(0, 3)", "tau[x]": "uniform(0, 3)", "sigma": "uniform(0.5, 2)"}
    priors |= {"tau[intercept]": f"normal(0, {axes[0][1] / 6})"} | (
        {"rho": "lkj(2)"} if correlated else {}
    )
    engine = engine_of(
        "regression", y, group=group, x=x, center=False, correlated=correlated, priors=priors
    )
    hyper = [
        *zip(mean.T[:2], variance.T[:2], strict=True),
        level,
        slope,
        *[rho] * correlated,
        sigma,
    ]
    assert error(engine, log_weights + estimators, hyper, mean[:, 2:], variance[:, 2:]) < 1e-4


def standard_normal_rule(count):
    z = np.linspace(-8.5, 8.5, count)
    return z[:, None, None], stats.norm.logpdf(z)[:, None, None]


def over_effects(log_terms, values, variances=0):
    """Sum out the effect, along the first axis: evidence, and the moments of `values`."""
    weights = special.softmax(log_terms, axis=0)
    mean = (weights * values).sum(axis=0)
    return mean, (weights * ((values - mean) ** 2 + variances)).sum(axis=0)


def test_logistic():
    (mu, tau), log_weights = grid((-7, 5, 110), (0, 3, 40))
    z, log_terms = standard_normal_rule(301)
    effect = z * tau[:, None]
    theta = special.expit(mu[:, None] + effect)
    log_terms = log_terms + special.xlogy(Y, theta) + special.xlog1py(N - Y, -theta)
    log_weights += stats.norm.logpdf(mu, -1, 1) + special.logsumexp(log_terms, axis=0).sum(axis=1)
    moments = np.concatenate([over_effects(log_terms, v) for v in (effect, theta)], axis=2)
    engine = engine_of("logistic", Y, N, priors={"mu": "normal(-1, 1)", "tau": "uniform(0, 3)"})
    assert error(engine, log_weights, [mu, tau], *moments) < 1e-6


@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_three_levels(model):
    (mu, tau, spread), log_weights = grid((-5, 3, 72), (0, 1.5, 12), (4, 20, 8))
    z, log_terms = standard_normal_rule(75)
    level, kappa = mu[:, None] + z * tau[:, None], spread[:, None]
    if model == "binomial":
        m = special.expit(level)
        cells = stats.betabinom.logpmf(Y, N, kappa * m, kappa * special.expit(-level))
        mean = (kappa * m + Y) / (kappa + N)
        variance = mean * (1 - mean) / (kappa + N + 1)
    else:
        m = np.exp(level)
        cells = stats.nbinom.logpmf(Y, kappa, kappa / (kappa + m * N))
        mean = (kappa + Y) / (kappa / m + N)
        variance = mean**2 / (kappa + Y)
    log_terms = log_terms + cells.reshape(*cells.shape[:2], 3, 2).sum(axis=3)
    log_weights += stats.norm.logpdf(mu, -1, 0.7) + special.logsumexp(log_terms, axis=0).sum(axis=1)
    parts = [
        over_effects(log_terms, m),
        over_effects(np.repeat(log_terms, 2, axis=2), mean, variance),
    ]
    priors = {"mu": "normal(-1, 0.7)", "tau": "uniform(0, 1.5)"}
    priors["concentration" if model == "binomial" else "shape"] = "uniform(4, 20)"
    engine = engine_of(model, Y, N, per_region=2, priors=priors)
    assert error(engine, log_weights, [mu, tau, spread], *np.concatenate(parts, axis=2)) < 1e-4


@pytest.mark.system
def test_compression_owns_up_to_its_error_on_equal_units_with_skewed_posteriors():
    engine = engine_of("poisson", np.zeros(12), 20, per_region=3)
    solution, units = solve(engine, 1), np.array([0, 4])
    quantiles = solution.tables.groups.loc[units, QUANTILE_COLUMNS].to_numpy()
    kept = solution.rule.weights > 1e-7
    whole = smoother_for(engine, solution.rule).units(engine, solution.rule.nodes[kept], units)[
        "theta"
    ]
    areas = solution.rule.weights[kept] @ whole.cdf(quantiles.ravel(), np.repeat([0, 1], 5))
    assert np.abs(areas - np.tile(PROBABILITIES, 2)).max() < 3 * solution.accuracy.cdf_error < 0.005
