"""A formula's other estimators and classical tests, against plain fits and against the keys'."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from partialpool.compare.assessment import assess
from partialpool.compare.classical import classical_test
from partialpool.compare.formulas.classical import formula_variation
from partialpool.compare.formulas.funnels import formula_funnels
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.formulas.table import formula_table
from partialpool.compare.results import METHODS
from partialpool.engines.analytic.solution import solve
from partialpool.results import SUMMARY_COLUMNS
from tests.support.formulas import formula_engine, keys_of, table_of


class Compared:
    """All of an assessment but the held-out scores."""

    def __init__(self, table, **keys):
        self.engine = formula_engine(table, **keys)
        self.solution = solve(self.engine, 1, 0.03)
        self.methods = Methods(self.engine, self.solution)
        self.table, self.notes = formula_table(self.methods)
        with np.errstate(all="ignore"):
            self.test = classical_test(formula_variation(self.methods))
            self.funnels = formula_funnels(self.methods)

    def rows(self, method, parameter="theta", factor=None):
        found = self.table.query("method == @method and parameter == @parameter")
        return found.query("factor == @factor") if factor else found


@cache
def public(name):
    return Compared(table_of(name), **keys_of(name))


def indicators(column):
    return np.eye(column.nunique())[pd.factorize(column)[0]]


def squares_left(y, *columns):
    design = np.column_stack(columns)
    left = y - design @ np.linalg.lstsq(design, y)[0]
    return left @ left, len(y) - np.linalg.matrix_rank(design)


@pytest.mark.parametrize("name", ["Pastes", "Machines", "cbpp", "Orange"])
def test_the_table_has_the_rows_of_groups_for_each_method(name):
    found = public(name)
    groups = found.solution.tables.groups
    assert list(found.table["method"].unique()) == list(METHODS)
    for _, rows in found.table.groupby("method"):
        labels = ["factor", "group", "parameter"]
        assert rows[labels].reset_index(drop=True).equals(groups[labels])
        assert rows["shrinkage"].between(0, 1).all()
        assert (rows["q2.5"] <= rows["q97.5"]).all()
    np.testing.assert_array_equal(found.table["mean"][-len(groups) :], groups["mean"])


def test_a_nested_factor_is_judged_against_the_one_inside_it():
    table, found = table_of("Pastes"), public("Pastes")
    y, one = table["strength"].to_numpy(), np.ones(len(table))
    total, batches, casks = (
        squares_left(y, own)[0]
        for own in (one, *map(indicators, (table["batch"], table["sample"])))
    )
    of_batches, of_casks, of_rows = (total - batches) / 9, (batches - casks) / 20, casks / 30
    expected = stats.f.sf([of_batches / of_casks, of_casks / of_rows], [9, 20], [20, 30])
    np.testing.assert_allclose(found.test.table["p_value"][:2], expected, rtol=1e-3)
    own = found.rows("none", factor="batch")
    np.testing.assert_allclose(own["mean"], table.groupby("batch")["strength"].mean(), rtol=1e-7)
    half = stats.t.ppf(0.975, 20) * np.sqrt(of_casks / 6)
    np.testing.assert_allclose(own["q97.5"] - own["mean"], half, rtol=1e-3)
    # Without batches the casks are independent, and their means are what is averaged.
    means = table.groupby("sample")["strength"].mean()
    np.testing.assert_allclose(found.rows("complete", factor="batch")["sd"], means.sem(), rtol=1e-3)


def test_crossed_factors_with_missing_cells_match_dense_fits():
    table = table_of("Penicillin").sample(110, random_state=1).reset_index(drop=True)
    found, y = Compared(table, **keys_of("Penicillin")), table["diameter"].to_numpy(float)
    plates, samples = indicators(table["plate"]), indicators(table["sample"])
    both, df = squares_left(y, plates, samples)
    for row, other in zip(found.test.table.itertuples(), (samples, plates), strict=False):
        left, more = squares_left(y, other)
        assert row.df == more - df
        assert row.statistic == pytest.approx((left - both) / row.df / (both / df), rel=1e-5)

    def covariance(sds):
        parts = (plates @ plates.T, samples @ samples.T, np.eye(len(y)))
        return sum(sd**2 * part for sd, part in zip(sds, parts, strict=True))

    def deviance(x):
        return -stats.multivariate_normal.logpdf(y, np.full(len(y), x[0]), covariance(x[1:]))

    mu, *sds = optimize.minimize(deviance, [y.mean(), 1, 2, 0.5]).x
    pulled = sds[0] ** 2 * plates.T @ np.linalg.inv(covariance(sds))
    shares = 1 - np.diag(pulled @ plates)
    rows = found.rows("empirical_bayes", "effect[intercept]", "plate")
    np.testing.assert_allclose(rows["mean"], pulled @ (y - mu), atol=1e-3)
    np.testing.assert_allclose(rows["sd"], abs(sds[0]) * np.sqrt(shares), rtol=1e-3)
    np.testing.assert_allclose(rows["shrinkage"], shares, rtol=2e-3)


@pytest.fixture(scope="module")
def lines():
    rng = np.random.default_rng(3)
    group = np.repeat(np.arange(12), [1, *rng.integers(4, 9, 11)])
    x, z = rng.normal(size=(2, len(group)))
    level, slope, trait = rng.normal(size=(3, 12))[:, group]
    y = level + slope * x + z + trait + rng.normal(size=len(group))
    return pd.DataFrame({"g": group.astype(str), "x": x, "z": z, "w": trait, "y": y})


def test_one_factor_agrees_with_the_keys(lines):
    keys = {"group": "g", "outcome": "y", "varying": "x", "covariates": ["z", "w"]}
    engine = formula_engine(lines, model="regression", **keys)
    expected = assess(engine, solve(engine, 1, 0.03), 1)
    found = Compared(lines, formula="y ~ x + z + w + (x | g)")
    for method in METHODS[:3]:
        rows = expected.table.query("method == @method and parameter == 'slope[x]'")
        columns = [*SUMMARY_COLUMNS, "shrinkage"]
        np.testing.assert_allclose(
            found.rows(method, "slope[x]")[columns], rows[columns], atol=2e-3
        )
    assert found.rows("none", "slope[x]")["mean"].isna().tolist() == [True] + [False] * 11
    pd.testing.assert_frame_equal(found.test.table, expected.classical.table, rtol=1e-4)


def test_a_level_of_one_row_has_a_mean_only_without_a_slope(lines):
    found = Compared(lines, formula="y ~ z + w + (1 | g)").rows("none")
    design = np.column_stack([indicators(lines["g"]), lines["z"] - lines["z"].mean()])
    squares, df = squares_left(lines["y"].to_numpy(), design)
    errors = np.sqrt(squares / df * np.diag(np.linalg.inv(design.T @ design)))
    np.testing.assert_allclose(
        found["mean"], np.linalg.lstsq(design, lines["y"])[0][:12], atol=1e-6
    )
    np.testing.assert_allclose(found["sd"], errors[:12], rtol=1e-3)


def test_a_maximum_on_the_boundary_is_found_and_named():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(8, 5))
    y -= 0.9 * y.mean(axis=1, keepdims=True)
    table = pd.DataFrame({"g": np.arange(40) // 5, "y": y.ravel()})
    found = Compared(table, formula="y ~ (1 | g)")
    assert "tau[intercept|g] at the edge" in found.notes[0]
    np.testing.assert_allclose(found.rows("empirical_bayes")["mean"], y.mean(), atol=1e-8)
    np.testing.assert_allclose(found.rows("empirical_bayes")["shrinkage"], 1, atol=1e-8)


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("binomial", {"model": "logistic", "successes": "y", "trials": "n"}),
        ("poisson", {"model": "poisson", "events": "y", "exposure": "n"}),
    ],
)
def test_counts_agree_with_crude_rates_and_with_the_keys(family, keys):
    y, n = np.array([0, 3, 9, 14, 6, 21, 2]), np.array([12, 30, 40, 45, 50, 60, 9])
    table = pd.DataFrame({"g": list("abcdefg"), "y": y, "n": n})
    size = {key: "n" for key in ("trials", "exposure") if key in keys}
    found = Compared(table, formula="y ~ (1 | g)", family=family, **size)
    own = found.rows("none")
    assert own.iloc[0][[*SUMMARY_COLUMNS, "shrinkage"]].isna().all()
    np.testing.assert_allclose(own["mean"][1:], (y / n)[1:], rtol=1e-5)
    information = y * (1 - y / n) if family == "binomial" else y
    errors = found.rows("none", "effect[intercept]")["sd"][1:]
    np.testing.assert_allclose(errors, information[1:] ** -0.5, rtol=1e-4)
    np.testing.assert_allclose(found.rows("complete")["mean"], y.sum() / n.sum(), rtol=1e-5)

    engine = formula_engine(table, group="g", **keys)
    expected = assess(engine, solve(engine, 1, 0.03), 1)
    statistics = (test.table["statistic"][0] for test in (found.test, expected.classical))
    assert next(statistics) == pytest.approx(next(statistics), rel=1e-3)
    (funnel,), (of_keys,) = found.funnels, expected.funnels
    assert type(funnel) is type(of_keys)
    for part in ("estimate", "precision", "centre"):
        np.testing.assert_allclose(getattr(funnel, part), getattr(of_keys, part), rtol=1e-4)


def test_a_slope_that_separates_the_outcomes_has_no_estimate():
    rng = np.random.default_rng(2)
    group, x = np.arange(240) // 40, rng.normal(size=240)
    y = np.where(group == 0, x > 0.2, rng.random(240) < special.expit(x / 2))
    table = pd.DataFrame({"g": group, "x": x, "y": y.astype(int)})
    found = Compared(table, formula="y ~ x + (x | g)", family="binomial")
    assert found.rows("none")["mean"].isna().tolist() == [True] + [False] * 5
    design = np.column_stack([np.ones(40), x[40:80]])
    best = optimize.minimize(
        lambda b: np.logaddexp(0, design @ b).sum() - y[40:80] @ design @ b, [0, 0]
    )
    slopes = found.rows("none", "slope[x]")["mean"].to_numpy()
    assert np.isnan(slopes[0])
    assert slopes[1] == pytest.approx(best.x[1], abs=1e-4)


def test_a_category_with_no_events_leaves_the_other_estimates():
    rng = np.random.default_rng(4)
    kind = np.arange(90) % 3
    table = pd.DataFrame(
        {"g": np.arange(90) // 15, "kind": kind, "y": rng.poisson(4.0 * (kind > 0))}
    )
    found = Compared(
        table, formula="y ~ factor(kind) + (1 | g)", family="poisson", dispersion=False
    )
    for method in METHODS:
        rows = found.rows(method)
        assert (rows["q2.5"] > 1).all()
        assert (rows["q97.5"] < 5).all()


def test_the_likelihood_ratio_of_amounts_matches_quadrature():
    table, found = table_of("Orange"), public("Orange")
    y, x = table["circumference"].to_numpy().reshape(5, 7), np.log(table["age"].to_numpy()[:7])
    z = np.linspace(-7, 7, 281)

    def deviance(b, varies):
        mean = np.exp(b[0] + b[1] * (x - x.mean()) + varies * b[3] * z[:, None, None])
        by_tree = stats.gamma.logpdf(y, np.exp(b[2]), scale=mean / np.exp(b[2])).sum(axis=2)
        return -2 * special.logsumexp(by_tree + special.log_softmax(-(z**2) / 2)[:, None], 0).sum()

    plain, mixed = (optimize.minimize(deviance, [4.6, 0.7, 3, 0.1], (own,)) for own in (0, 1))
    row = found.test.table.iloc[0]
    assert row["statistic"] == pytest.approx(plain.fun - mixed.fun, abs=0.01)
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], 1) / 2)
    shared = np.exp(plain.x[0] + plain.x[1] * (x - x.mean())).mean()
    np.testing.assert_allclose(found.rows("complete")["mean"], shared, rtol=1e-4)
    assert found.funnels == ()


def test_several_estimates_under_a_label_keep_q_and_the_funnel():
    rng = np.random.default_rng(5)
    study, se = np.arange(36) // 3, rng.uniform(0.1, 0.4, 36)
    y = rng.normal(0, 0.4, 12)[study] + rng.normal(0, np.hypot(se, 0.2))
    table = pd.DataFrame({"study": study, "y": y, "se": se})
    found = Compared(table, model="normal", group="study", outcome="y", se="se")
    assert found.engine.model.from_keys
    assert set(found.table["parameter"]) == {"theta"}
    weights = np.bincount(study, se**-2)
    means = np.bincount(study, y / se**2) / weights
    q = weights @ (means - np.average(means, weights=weights)) ** 2
    within = ((y - means[study]) / se) ** 2
    np.testing.assert_allclose(found.test.table["statistic"], [q, within.sum()], rtol=1e-6)
    assert found.test.table["df"].tolist() == [11, 24]
    assert (found.test.name, found.test.i_squared) == ("Cochran's Q", pytest.approx(1 - 11 / q))
    (funnel,) = found.funnels
    np.testing.assert_allclose(funnel.estimate, found.rows("none")["mean"])
    assert (funnel.precision < np.sqrt(weights)).all()  # since rows differ within a study
