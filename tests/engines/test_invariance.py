"""Changes to the data that must change the analytic answer only as they should."""

import numpy as np
import pytest
from scipy import stats

from partialpool.engines.analytic.solution import solve
from partialpool.results import SUMMARY_COLUMNS
from tests.support.fitting import engine_of

SEEDS = range(3)


def rows(seed):
    rng = np.random.default_rng(seed)
    group = np.append(np.arange(9), rng.integers(9, size=51))
    x, z, noise = rng.normal(size=(3, 60))
    level = rng.normal(size=9)[group]
    y = level + (1 + rng.normal(size=9)[group]) * x + z + noise
    size = rng.integers(1, 30, 60)
    return rng, group, x, z, y, size, rng.binomial(size, 1 / (1 + np.exp(1 - level / 2)))


def answer(engine):
    """Both tables, and the error that the route claims for a far quantile, in sds."""
    solution = solve(engine, 1)
    tables = solution.tables.population, solution.tables.groups
    claimed = max(solution.accuracy.error, solution.accuracy.cdf_error, 1e-6) / stats.norm.pdf(1.96)
    return *(table[SUMMARY_COLUMNS].to_numpy(copy=True) for table in tables), claimed


def assert_same(found, wanted):
    for ours, theirs in zip(found[:2], wanted[:2], strict=True):
        sd = np.maximum((theirs[:, 5:6] - theirs[:, 3:4]) / 1.35, np.abs(theirs - theirs[:, 4:5]))
        assert (np.abs(ours - theirs) / sd).max() < found[2] + wanted[2]


def build(model, group, x, z, y, size, count):
    if model in ("normal", "regression"):
        slope = x if model == "regression" else None
        return engine_of(model, y, group=group, x=slope, covariates={"z": z}, correlated=False)
    return engine_of(model, count, size, group=group)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", ["binomial", "poisson", "logistic", "normal", "regression"])
def test_shuffling_rows_and_renaming_groups(model, seed):
    rng, group, *columns = rows(seed)
    order, names = rng.permutation(60), rng.permutation(9)
    population, groups, error = answer(
        build(model, names[group][order], *(c[order] for c in columns))
    )
    restored = groups.reshape(-1, 9, 7)[:, names].reshape(-1, 7)
    assert_same([population, restored, error], answer(build(model, group, *columns)))


@pytest.mark.parametrize("model", ["binomial", "poisson", "logistic"])
def test_aggregating_counts(model):
    _, group, _, _, _, size, count = rows(4)
    summed = engine_of(model, np.bincount(group, count), np.bincount(group, size))
    assert_same(answer(engine_of(model, count, size, group=group)), answer(summed))


def test_aggregating_measurements_with_a_known_sd():
    _, group, _, _, y, _, _ = rows(5)
    n, priors = np.bincount(group), {"mu": "normal(0, 5)", "tau": "normal(0, 2)"}
    means = engine_of("normal", np.bincount(group, y) / n, se=2 / np.sqrt(n), priors=priors)
    assert_same(
        answer(engine_of("normal", y, group=group, known_sd=2, priors=priors)), answer(means)
    )


@pytest.mark.parametrize(
    ("y_unit", "y_shift", "x_unit", "x_shift"),
    [(1e-6, 0, 1e9, 0), (1e9, 0, 1e-6, 0), (1, 1e9, 1, 1e9), (1e3, -1e6, 10, 2000)],
)
def test_shifting_and_rescaling_a_regression(y_unit, y_shift, x_unit, x_shift):
    _, group, x, z, y, *_ = rows(6)

    def lines(x, y):
        return answer(engine_of("regression", y, group=group, x=x, covariates={"z": z}))

    population, groups, error = lines(x * x_unit + x_shift, y * y_unit + y_shift)
    located = np.array([1, 0, 1, 1, 1, 1, 1])
    population[[0, -2, -1]] -= y_shift * located
    groups[:9] -= y_shift * located
    per_x = y_unit / x_unit
    population /= np.array([y_unit, per_x, y_unit, per_x, 1, *[y_unit] * 4])[:, None]
    groups /= np.repeat([y_unit, per_x], 9)[:, None]
    assert_same([population, groups, error], lines(x, y))


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_rescaling_exposure(unit):
    _, group, _, z, _, size, count = rows(7)

    def rates(exposure):
        return answer(engine_of("poisson", count, exposure, group=group, covariates={"z": z}))

    population, groups, error = rates(size * unit)
    population[[0, 2, -1]] *= unit
    assert_same([population, groups * unit, error], rates(size))


@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_a_group_with_no_data_gets_the_populations_estimate(model):
    population, groups, _ = answer(engine_of(model, [3, 0, 5, 9], [20, 0, 20, 30]))
    assert groups[1, 0] == pytest.approx(population[0, 0], rel=1e-6)
