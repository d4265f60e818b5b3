"""The short cuts that only large data take."""

import mmap

import numpy as np
import pandas as pd
import pytest

from partialpool.engines import kernels
from partialpool.engines.analytic import units
from partialpool.engines.analytic.mixture import summarise
from partialpool.engines.analytic.solution import solve
from partialpool.integrate import gridded
from partialpool.model.draws import LATENT
from partialpool.ragged import sets_of
from partialpool.sampler import stan_run
from partialpool.sampler.sampling import sample
from partialpool.sampler.settings import SamplerSettings
from tests.support.fitting import engine_of, fit, simulated

LINES = {"mu": 1.0, "tau": 1.0, "sigma": 1.0, "rho": 0.5}


def test_the_groups_are_the_same_on_any_number_of_cores(executable):
    engine = simulated("regression", (300,), 5, LINES, 1)
    one, two = (sample(engine, executable("regression"), SamplerSettings(), 1, n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.tables.groups, two.tables.groups, check_exact=True)


def test_the_analytic_tables_are_the_same_on_any_number_of_cores():
    engine = simulated("poisson", (10, 30), 50, {"mu": -2, "tau": 0.5, "shape": 5}, 1)
    one, three = (solve(engine, 1, cores=cores).tables for cores in (1, 3))
    pd.testing.assert_frame_equal(one.groups, three.groups, check_exact=True)
    pd.testing.assert_frame_equal(one.population, three.population, check_exact=True)


@pytest.mark.parametrize("largest_effect", [3, 200])
def test_sums_by_products_equal_sums_of_logarithms(largest_effect):
    rng = np.random.default_rng(1)
    sets = sets_of(np.repeat(np.arange(5), [1, 23, 24, 100, 2]))
    logits, effects = rng.normal(0, 3, (2, 150)), rng.uniform(-1, 1, (2, 7, 5)) * largest_effect
    wanted = sets.total(np.logaddexp(0, logits[:, None] + sets.spread(effects)))
    found = -kernels.binomial(sets, 0, None, np.exp(logits), effects)
    np.testing.assert_allclose(found, wanted, rtol=1e-13, atol=1e-13)


def test_a_single_scale_is_worth_most_of_its_draws(executable):
    engine = simulated("normal", (30,), 5, {"mu": 0, "tau": 1}, 1, known_sd=1)
    found = sample(engine, executable("normal"), SamplerSettings(), 1, 1)
    assert found.diagnostics["ess_bulk"].min() > 0.7 * len(found.state["tau"])


@pytest.mark.system
def test_many_sampled_effects_verify_and_stay_on_disk(monkeypatch):
    monkeypatch.setattr(stan_run, "_MOST_IN_MEMORY", 1_000_000)
    engine = simulated("logistic", (250,), 6, {"mu": -1, "tau": 0.8, "coef": 0.5}, 1, ("a",))
    found = fit(engine)
    assert found.verdict.passed, found.verdict.reasons
    assert (found.sample.settings["metric"], found.sample.notes) == ("unit_e", ())
    assert isinstance(found.sample.state[LATENT].base.base, mmap.mmap)


def test_a_chain_that_was_cut_short_is_refused(tmp_path):
    path = tmp_path / "chain.csv"
    path.write_text("# a, b\nlp__,z.1,hyper.1,hyper.2\n# step\n1,2,3,inf\n4,5,nan,0.1\n# time\n")
    found = stan_run.Chains([path, path], 2)
    np.testing.assert_array_equal(found["hyper"], [[3, np.inf], [np.nan, 0.1]] * 2)
    with pytest.raises(RuntimeError, match="2 draws, not 3"):
        stan_run.Chains([path], 3)


def test_a_tiny_rule_serves_very_many_groups():
    rng = np.random.default_rng(1)
    exposure = rng.lognormal(2, 1, 12_000)
    engine = engine_of("poisson", rng.poisson(exposure * rng.gamma(3, 0.1, 12_000)), exposure)
    solution, some = solve(engine, 1), np.arange(0, 12_000, 120)
    assert len(solution.group_rule.weights) <= 10
    exact = summarise(solution.rule.weights, engine.conditional(solution.rule.nodes, some)["theta"])
    found = solution.tables.groups.iloc[some, -7:].to_numpy()
    assert np.abs((found - exact) / exact[:, 1:2]).max() < 2e-4


@pytest.mark.parametrize(
    ("model", "truth"),
    [("binomial", {"concentration": 30}), ("poisson", {"shape": 0.7}), ("poisson", {"shape": 9})],
)
def test_three_points_serve_the_groups_of_a_large_region(model, truth, monkeypatch):
    engine = simulated(model, (4, 60), 40, {"mu": -1, "tau": 0.5} | truth, 1)
    solution = solve(engine, 1)
    monkeypatch.setattr(gridded, "_WIDE", 1e9)
    monkeypatch.setattr(units, "INNER_CDF_ERROR", 0)
    exact = units.summarise_units(engine, solution.group_rule)["theta"]
    gaps = np.abs(solution.tables.groups.iloc[:, -5:].to_numpy() - exact[:, 2:7]) / exact[:, 1:2]
    assert 0 < gaps.max() < 1e-3
