"""Simulation from formulas."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from partialpool.engines.analytic.solution import solve
from partialpool.errors import UserError
from partialpool.model.rows_table import as_frame
from partialpool.model.simulation import draw_truth, true_groups
from partialpool.verify.audit.formulas.identity import audit_formula
from tests.support.formulas import formula_engine, keys_of, table_of
from tests.support.simulated_formulas import SIMULATED, analysis_of, simulated_engine


def rows_of(engine):
    return as_frame(engine.data.table, engine.model)


def assert_audited(engine):
    solution = solve(engine, 1, wanted=0.1)
    check = audit_formula(engine, solution)
    assert check.passed, check.detail
    return solution.tables


@pytest.mark.parametrize("name", SIMULATED)
def test_the_saved_rows_are_read_back_as_the_same_design(name):
    engine, keys = simulated_engine(SIMULATED[name]), dict(SIMULATED[name])
    del keys["simulate"]
    if "model" in keys:
        keys = analysis_of(SIMULATED[name]).simulation_plan().reading
    text = rows_of(engine).to_csv(index=False)
    again = formula_engine(pd.read_csv(io.StringIO(text)), **keys)
    assert again.priors == engine.priors
    np.testing.assert_array_equal(again.data.outcome, engine.data.outcome)
    np.testing.assert_array_equal(again.data.size, engine.data.size)
    np.testing.assert_array_equal(again.data.fixed_matrix(), engine.data.fixed_matrix())


@pytest.mark.parametrize("name", SIMULATED)
def test_simulated_data_pass_the_audit_and_every_published_row_has_a_true_value(name):
    engine = simulated_engine(SIMULATED[name])
    tables, truth = assert_audited(engine), true_groups(engine.data, engine.model)
    labels = list(truth.columns[:-1])
    pd.testing.assert_frame_equal(truth[labels], tables.groups[labels])
    assert set(engine.data.truth.population) == set(tables.population["parameter"])
    assert np.abs((tables.groups["q50"] - truth["value"]) / tables.groups["sd"]).max() < 5
    for panel, own in zip(engine.panels, engine.data.truth.by_factor, strict=True):
        assert panel.data.truth.groups is own


@pytest.mark.parametrize("name", ["cbpp", "wine", "BodyWeight"])
def test_a_file_keeps_its_design_and_gets_new_outcomes(name):
    table, truth = table_of(name), {"tau": 0.5}
    if name == "wine":  # which leaves the lowest category empty
        truth |= {"coef": 0, "cut[1]": -30, "cut[2]": -1, "cut[3]": 0, "cut[4]": 1}
    keys = keys_of(name) | {"data": "table", "simulate": {"truth": truth}}
    engine, real = simulated_engine(keys, table), formula_engine(table, **keys_of(name))
    assert engine.population == real.population
    np.testing.assert_array_equal(engine.data.fixed_matrix(), real.data.fixed_matrix())
    np.testing.assert_array_equal(engine.data.size, real.data.size)
    assert (engine.data.outcome != real.data.outcome).mean() > 0.5
    assert_audited(engine)


def test_listed_values_are_balanced_and_per_keeps_a_column_constant():
    columns = {"arm": ["a", "b"], "dose": [1, 2, 4], "age": {"mean": 40, "sd": 9, "per": "centre"}}
    columns |= {"kind": {"values": ["rural", "urban"], "per": "region"}}
    simulate = {"groups": {"centre": 3, "region": 4}, "columns": columns}
    formula = "y ~ arm * dose + age + kind + (1 | region/centre)"
    rows = rows_of(simulated_engine({"formula": formula, "simulate": simulate}))
    assert len(rows) == len(rows.drop_duplicates(["region", "centre", "arm", "dose"])) == 72
    assert rows["age"].nunique() == len(rows.drop_duplicates(["region", "centre", "age"])) == 12
    assert list(rows.drop_duplicates(["region", "kind"])["kind"]) == ["rural", "urban"] * 2

    crossed = rows_of(simulated_engine(SIMULATED["crossed, with standard errors"]))
    for factor in ("subject", "item"):
        assert (pd.crosstab(crossed[factor], crossed["arm"]) == 4).all(axis=None)


def truths(engine, count, given=None):
    rng = np.random.default_rng(0)
    drawn = (draw_truth(engine, given or {}, rng) for _ in range(count))
    return pd.DataFrame([{name: v[0] for name, v in own.items()} for own in drawn])


def test_cut_points_follow_their_prior_given_that_they_are_in_order():
    engine, rng = simulated_engine(SIMULATED["ordinal"]), np.random.default_rng(1)
    drawn, (rows, targets) = truths(engine, 300), engine.prior_rows
    noisy = targets[:, None] + rng.standard_normal((len(targets), 30_000))
    free = pd.DataFrame(np.linalg.lstsq(rows, noisy)[0].T, columns=engine.locations.names)
    kept = free[(free["cut[1]"] < free["cut[2]"]) & (free["cut[2]"] < free["cut[3]"])]
    for quantity in (
        *(lambda t, name=name: t[name] for name in free),
        lambda t: t["cut[2]"] - t["cut[1]"],
        lambda t: t["cut[3]"] - 5 * t["coef[age]"],
    ):
        assert stats.ks_2samp(quantity(drawn), quantity(kept)).pvalue > 1e-3


def test_a_centred_covariance_has_its_priors_on_the_centred_columns():
    engine = simulated_engine(SIMULATED["three terms"])
    (block,), drawn = engine.scales.blocks, truths(engine, 300)
    roots = np.linalg.solve(block.uncentre, block.root({n: drawn[n].to_numpy() for n in drawn}))
    sds, scale = np.linalg.norm(roots, axis=2), engine.priors[block.sds[0]].arguments[2]
    half_t = stats.t(3, scale=scale)
    for a, b in ((0, 1), (1, 2), (2, 0)):
        assert stats.kstest(2 * half_t.cdf(sds[:, a]) - 1, "uniform").pvalue > 1e-3
        correlation = (roots[:, a] * roots[:, b]).sum(axis=1) / sds[:, a] / sds[:, b]
        assert stats.kstest(correlation, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 1e-3  # LKJ(2)


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("ordinal", {"cut[1]": 0}, "give all of cut"),
        ("ordinal", {"cut": 0}, "increasing"),
        ("three terms", {"rho": -0.9}, "no effects can have the correlations"),
        ("nested", {"tau[intercept|class]": 1}, r"Did you mean 'tau\[intercept\|school:class\]'"),
    ],
)
def test_impossible_truths_are_refused(name, given, words):
    with pytest.raises(UserError, match=words):
        truths(simulated_engine(SIMULATED[name]), 1, given)


@pytest.mark.parametrize(
    ("keys", "simulate", "words"),
    [
        ({}, {"groups": None}, "simulate.groups: This key is required"),
        ({}, {"groups": 5}, "as in {a: NUMBER, b: NUMBER}"),
        ({}, {"groups": {"a": 3, "c": 3}}, "as in {a: NUMBER, b: NUMBER}"),
        ({}, {"groups": [1, 3]}, "from 2 to"),
        ({}, {"size": 2.5}, "must be whole"),
        ({}, {"trials": 5}, "needs `family: binomial`"),
        ({}, {"columns": {"dos": [1, 2]}}, "Did you mean 'dose'"),
        ({}, {"columns": {"dose": {"mena": 1}}}, "dose.mena: Unknown key. Did you mean 'mean'"),
        ({}, {"columns": {"dose": {"values": [1, 2], "sd": 1}}}, "Give either `values`"),
        ({}, {"columns": {"dose": {"per": "c"}}}, "dose.per: Choose from 'a', 'b'"),
        ({}, {"columns": {"dose": ["low", "high"]}}, "must be numbers"),
        ({"data": "rows.csv"}, {}, "Give either `data`, whose design"),
        ({"by": "year"}, {}, "by: This key is about a data file"),
        ({"family": "ordinal"}, {}, "categories: This key is required"),
        ({"formula": "sqrt(y) ~ (1 | a/b)"}, {}, "the outcome must be a column"),
    ],
)
def test_a_design_that_cannot_be_simulated_is_refused_with_the_config(keys, simulate, words):
    usual = {"formula": "y ~ exp(dose) + (1 | a/b)", "simulate": {"groups": [3, 3]} | simulate}
    with pytest.raises(UserError) as error:
        analysis_of(usual | keys)
    assert words in str(error.value)
