from dataclasses import replace
from functools import cache

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from partialpool.sampler import posterior_file
from partialpool.sampler.posterior_file import posterior_tree, write_posterior
from tests.support.fitting import engine_of, sampled, simulated

LINES = {"mu": 1, "tau": 0.8, "sigma": 1, "rho": 0.3, "coef": 2}
MODELS = {
    "binomial": ("binomial", (8,), 30, {"rate": 0.3, "concentration": 15}, 1),
    "poisson": ("poisson", (8,), 4, {"rate": 3, "shape": 5, "coef": 0.3}, 1, ("z",)),
    "normal": ("normal", (8,), 5, {"mu": 5, "tau": 1, "sigma": 1, "coef": 2}, 1, ("z",)),
    "regression": ("regression", (8,), 5, LINES, 1, ("z",)),
    "logistic": ("logistic", (6,), 10, {"mu": 0, "tau": 0.7, "coef": 1}, 1, ("z",)),
    "nested binomial": ("binomial", (4, 3), 40, {"mu": 1, "tau": 0.6, "concentration": 20}, 1),
    "nested poisson": ("poisson", (4, 3), 10, {"mu": 1, "tau": 0.5, "shape": 8}, 1),
}

# One row a group says little of the group once it is left out, and ArviZ warns of that.
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@cache
def drawn(name):
    engine = simulated(*MODELS[name])
    return engine, sampled(engine, draws=500)


@pytest.mark.parametrize("name", MODELS)
def test_arviz_summarises_scores_and_checks_every_model(name, tmp_path):
    engine, sample = drawn(name)
    write_posterior(engine, sample, 1, tmp_path / "posterior.nc")
    with xr.open_datatree(tmp_path / "posterior.nc") as tree:
        headline = engine.model.estimands[-1].name
        table = arviz_stats.summary(tree, round_to="none")[-len(engine.units) :]
        theirs = sample.tables.groups.query("parameter == @headline")
        assert table.index[0].startswith(headline)
        errors = np.sqrt(2) * table["mcse_mean"].to_numpy()
        assert np.abs((table["mean"].to_numpy() - theirs["mean"]) / errors).max() < 4.5

        assert tree.observed_data["y"].values.tolist() == engine.data.outcome.tolist()
        assert not tree.sample_stats["reached_max_treedepth"].any()
        in_sample = np.log(np.exp(tree.log_likelihood["y"]).mean(("chain", "draw"))).sum()
        # What leaving rows out costs is the effective number of parameters.
        parameters = len(table) * len(engine.model.estimands) + len(engine.priors)
        assert 1 < in_sample - arviz_stats.loo(tree).elpd < parameters
        totals = tree.posterior_predictive["y"].sum("row")
        assert abs(totals.mean() - engine.data.outcome.sum()) < totals.std()


def test_the_log_likelihood_is_that_of_the_files_own_draws(monkeypatch):
    monkeypatch.setattr(posterior_file, "MOST_ROWS", 7)
    monkeypatch.setattr(posterior_file, "MOST_ROW_VALUES", 3000)
    engine, sample = drawn("nested binomial")
    tree = posterior_tree(engine, sample, 1)
    found, given = tree.log_likelihood["y"], tree.constant_data
    assert found.sizes["row"] == tree.observed_data.attrs["rows_kept"] == 7
    assert 2000 < found.size <= 3000
    theta = tree.posterior["theta"].sel(group=given["row_group"].values, draw=found["draw"])
    wanted = stats.binom.logpmf(tree.observed_data["y"], given["size"], theta)
    assert found.values == pytest.approx(wanted)
    assert given["level"].values.tolist() == [1] * 4 + [2] * 12


def test_arviz_prefers_the_model_with_the_covariate():
    engine, sample = drawn("normal")
    without = engine_of("normal", engine.data.outcome, group=engine.data.group)
    trees = {
        "without": posterior_tree(without, sampled(without, draws=500), 1),
        "with": posterior_tree(engine, sample, 1),
    }
    ranked = arviz_stats.compare(trees)
    assert ranked.index.tolist() == ["with", "without"]
    assert abs(ranked["elpd_diff"].iloc[1]) > 3 * ranked["dse"].iloc[1]


def test_labels_stay_text(tmp_path):
    engine = simulated(*MODELS["binomial"])
    labels = ("007", "NA", "é", "北京", "a/b", "$x$", "1e5", "H")
    engine.data = replace(engine.data, factors=(replace(engine.data.factors[0], labels=labels),))
    write_posterior(engine, drawn("binomial")[1], 1, tmp_path / "posterior.nc")
    with xr.open_datatree(tmp_path / "posterior.nc") as tree:
        assert tuple(tree.posterior["group"].values) == labels
