from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from partialpool import engines
from partialpool.errors import UserError
from partialpool.model.draws import LATENT
from partialpool.studies.calibration import (
    analytic_route,
    both_routes,
    calibrate_once,
    frozen,
    rank_among,
)
from partialpool.studies.figures import calibration_figure
from partialpool.studies.improper import improper_advice
from partialpool.studies.ranks import DRAWS, summarise_ranks
from tests.conftest import ROOT
from tests.support.simulated_formulas import simulated_engine


@pytest.fixture(scope="module")
def design(simulated):
    return frozen(simulated("normal", (10,), 4, {"mu": 0, "tau": 1}, known_sd=1.0))


def run(design, routes, replicates):
    return pd.concat([calibrate_once(design, routes, 1, number) for number in range(replicates)])


def test_a_correct_route_passes_and_one_with_a_variance_for_an_sd_does_not(design):
    def variance_for_sd(engine, rng):
        state = analytic_route(engine, rng)
        return state | {"tau": state["tau"] ** 2}

    rows = run(design, {"analytic": analytic_route, "wrong": variance_for_sd}, 100)
    found = summarise_ranks(rows)
    table = found.table.set_index(["route", "parameter"])
    assert table.loc["analytic", "passed"].all()
    assert not table.loc["wrong"].loc["tau", "passed"]
    assert (table["replicates"] == 100).all()
    assert table["limit"].sum() == pytest.approx(0.01)
    titles = [axes.get_title() for axes in calibration_figure(found).axes]
    assert "tau\nOUTSIDE THE BAND" in titles


def test_both_routes_rank_the_same_truths_alike(design, executable):
    rows = run(design, both_routes(executable("normal")), 6)
    stan, analytic = (rows.loc[rows["route"] == r, "rank"].to_numpy() for r in ("stan", "analytic"))
    assert len(stan) == 6 * 6
    # Two ranks of one value among 99 draws each differ by an sd of at most sqrt(99 / 2).
    assert np.abs(stan - analytic).max() < 4.5 * np.sqrt(DRAWS / 2)


def formula_design(name):
    analyses = yaml.safe_load((ROOT / "benchmarks/calibration.yaml").read_text("utf-8"))["analyses"]
    return frozen(simulated_engine(analyses[name]))


def test_a_formulas_route_passes_and_one_that_forgets_a_factor_does_not():
    design, found = formula_design("crossed"), {}

    def right(engine, rng):
        found["state"] = analytic_route(engine, rng)
        return found["state"]

    def forgetful(engine, rng):
        effects = found["state"][LATENT].copy()
        effects[:, engine.layout.span(1)] = 0
        return found["state"] | {LATENT: effects}

    calibration = summarise_ranks(run(design, {"right": right, "forgetful": forgetful}, 40))
    passed = calibration.table.groupby(["route", "factor", "parameter"])["passed"].all()
    assert passed["right"].all()
    assert passed["forgetful", "subject", "effect[intercept]"]
    assert not passed["forgetful", "item", "effect[intercept]"]
    assert not passed["forgetful", "", "log_likelihood"]
    assert (calibration.table["replicates"] == 40).all()


@pytest.mark.system
@pytest.mark.parametrize("name", ["three_terms", "ordinal_formula"])
def test_both_routes_rank_a_formulas_truths_alike(name, executable):
    rows = run(formula_design(name), both_routes(executable("multilevel")), 2)
    assert set(rows["failure"]) == {""}
    stan, analytic = (rows.loc[rows["route"] == r, "rank"].to_numpy() for r in ("stan", "analytic"))
    assert np.abs(stan - analytic).max() < 4.5 * np.sqrt(DRAWS / 2)


def test_failed_replicates_are_counted(design):
    def fragile(engine, rng):
        if engine.data.outcome[0] > engine.data.outcome[1]:
            raise FloatingPointError("overflow")
        return analytic_route(engine, rng)

    rows = run(design, {"fragile": fragile}, 12)
    table = summarise_ranks(rows).table
    assert 0 < table["failed"].iloc[0] < 12
    assert (table["replicates"] + table["failed"] == 12).all()
    assert "An unexpected FloatingPointError (overflow)." in set(rows["failure"])


def test_frozen_priors_do_not_follow_the_data(design):
    scaled = replace(design.data, outcome=100 * design.data.outcome)
    assert engines.build(scaled, design.model).priors == design.priors


def test_improper_priors_are_told_what_to_set(design):
    flat = engines.build(design.data, replace(design.model, priors={"tau": "flat"}))
    with pytest.raises(UserError, match=r"tau: flat\. Remove this from `priors:`"):
        frozen(flat)
    assert "tau: centred flat" in improper_advice({"tau": "centred flat"})


def test_ties_are_broken_at_random():
    draws = np.repeat([[-1.0], [0], [0], [0], [1]], 4000, axis=1)
    counts = np.bincount(rank_among(np.zeros(4000), draws, np.random.default_rng(0)), minlength=6)
    assert counts[0] == counts[5] == 0
    assert stats.chisquare(counts[1:5]).pvalue > 1e-4
