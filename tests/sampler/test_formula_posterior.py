from copy import copy
from dataclasses import replace

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from partialpool.sampler import posterior_file
from partialpool.sampler.posterior_file import posterior_tree, write_posterior
from tests.support.formula_fits import fitted


@pytest.mark.parametrize(("name", "outcome"), [("Pastes", "strength"), ("wine", "rating")])
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")  # casks have two rows each
def test_arviz_summarises_and_scores_a_formula(name, outcome, tmp_path):
    fit = fitted(name)
    engine, sample = fit.record.engine, fit.record.sample
    write_posterior(engine, sample, 1, tmp_path / "posterior.nc")
    with xr.open_datatree(tmp_path / "posterior.nc") as tree:
        for factor, rows in sample.tables.groups.query("parameter == 'theta'").groupby("factor"):
            table = arviz_stats.summary(tree, [f"theta|{factor}"], kind="stats", round_to="none")
            assert list(tree.posterior[factor].values) == list(rows["group"])
            np.testing.assert_allclose(table["mean"], rows["mean"])
        observed = fit.table[outcome].astype(float)
        assert list(tree.observed_data["y"].values) == list(observed)
        totals = tree.posterior_predictive["y"].sum("row")
        assert abs(totals.mean() - observed.sum()) < totals.std()
        in_sample = np.log(np.exp(tree.log_likelihood["y"]).mean(("chain", "draw"))).sum()
        assert 1 < in_sample - arviz_stats.loo(tree).elpd < engine.layout.size + len(engine.priors)


def test_sampled_rows_are_scored_by_the_files_own_draws(monkeypatch):
    monkeypatch.setattr(posterior_file, "MOST_ROWS", 7)
    monkeypatch.setattr(posterior_file, "MOST_ROW_VALUES", 3000)
    record = fitted("Pastes").record
    tree = posterior_tree(record.engine, record.sample, 1)
    found = tree.log_likelihood["y"]
    draws = tree.posterior.to_dataset().sel(draw=found["draw"])
    casks = {"batch:cask": tree.constant_data["row_group|batch:cask"].values}
    means, sd = draws["theta|batch:cask"].sel(casks).values, draws["sigma"].values[..., None]
    assert found.values == pytest.approx(stats.norm.logpdf(tree.observed_data["y"], means, sd))


def test_factors_share_the_room_and_keep_clear_of_other_names(monkeypatch):
    record = fitted("Pastes").record
    monkeypatch.setattr(posterior_file, "MOST_GROUP_VALUES", 50 * len(record.sample.state["sigma"]))
    engine = copy(record.engine)
    names = zip(engine.model.terms, ("chain", "a/b"), strict=True)
    engine.model = replace(engine.model, terms=tuple(replace(t, factor=n) for t, n in names))
    sizes = posterior_tree(engine, record.sample, 1).posterior.sizes
    assert (sizes["chain_"], sizes["a∕b"]) == (10, 15)
