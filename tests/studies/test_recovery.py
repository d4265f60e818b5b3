import numpy as np
import pandas as pd
import pytest

from partialpool.errors import UserError
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.studies.figures import recovery_figure
from partialpool.studies.recovery import recover_once, sizes_around, with_spread
from partialpool.studies.replicates import failure_notes
from partialpool.studies.scores import summarise_recovery
from tests.support.fitting import model_of
from tests.support.simulated_formulas import SIMULATED, analysis_of


def run(spec, plan, sizes, spreads, replicates):
    return pd.concat([recover_once(spec, plan, sizes, spreads, 1, k) for k in range(replicates)])


@pytest.fixture(scope="module")
def means():
    """Twelve groups with a standard error of 1, and hyperparameters drawn from their priors."""
    priors = {"mu": "normal(0, 2)", "tau": "uniform(0, 2)"}
    spec, plan = model_of("normal", known_sd=2.0, priors=priors), SimulationPlan((12,), 4)
    return summarise_recovery(run(spec, plan, [4], [1], 80)).set_index("method")


def test_the_hierarchy_covers_95_percent_and_complete_pooling_does_not(means):
    z = (means["coverage"] - 0.95) / means["coverage_mcse"]
    assert means.loc["hierarchical", "coverage_mcse"] < 0.015
    assert abs(z["hierarchical"]) < 4
    assert z["complete"] < -4
    assert means["rmse"].idxmax() in ("none", "complete")


def test_unpooled_means_have_their_known_error_and_its_known_monte_carlo_error(means):
    none = means.loc["none"]
    assert abs(none["rmse"] - 1) < 4 * none["rmse_mcse"]
    assert none["width"] == pytest.approx(2 * 1.959964)
    # An sd from 80 replicates is itself uncertain by about 9%.
    assert none["rmse_mcse"] == pytest.approx((2 * 12 * 80) ** -0.5, rel=4 * 0.09)


def test_a_size_at_which_every_fit_fails_is_shown_with_its_count_and_reason():
    spec, plan = model_of("normal"), SimulationPlan((6,), 3, {"mu": 0, "tau": 1, "sigma": 1})
    rows = run(spec, plan, [1, 3], [1], 2)
    table = summarise_recovery(rows).set_index("size")
    assert table.loc[1, ["replicates", "failed"]].to_numpy().tolist() == [[0, 2]] * 4
    assert table.loc[3, ["replicates", "failed"]].to_numpy().tolist() == [[2, 0]] * 4
    assert table.loc[1, "rmse"].isna().all()
    assert failure_notes(rows)[0].startswith("2 fits failed: Every group has a single row")
    legend = recovery_figure(table.reset_index(), "rows").legends[0]
    assert "2 data sets fitted, 2 failed" in legend.get_title().get_text()
    with pytest.raises(UserError, match=r"Every replicate failed\. Every group"):
        summarise_recovery(rows[rows["size"] == 1])


@pytest.mark.parametrize(
    ("model", "groups", "truth"),
    [
        ("binomial", (8,), {"rate": 0.3, "concentration": 10}),
        ("poisson", (8,), {"rate": 2, "shape": 3}),
        ("logistic", (8,), {"mu": 0, "tau": 1}),
        ("poisson", (3, 2), {"mu": 0, "tau": 1, "shape": 3}),
    ],
)
def test_count_models_are_scored_even_with_no_spread(model, groups, truth):
    spec = model_of(model, levels=1 + len(groups))
    rows = run(spec, SimulationPlan(groups, 20, truth), [20], [0], 1)
    table = summarise_recovery(rows)
    assert (table["failed"] == 0).all()
    assert ("level" in table) == (len(groups) == 2)
    rmse = table[table["parameter"] == "theta"].groupby("method")["rmse"].max()
    assert rmse["complete"] < rmse["none"]


def test_a_spread_scales_what_sets_groups_apart_and_nothing_else():
    truth = dict.fromkeys(["mu[x]", "tau[x]", "sigma", "concentration", "shape"], np.array([4.0]))
    gamma = analysis_of(SIMULATED["gamma"]).description()
    for model, strengths in (
        (model_of("binomial"), [1, 4]),
        (model_of("poisson"), [4, 1]),
        (gamma, [4, 4]),
    ):
        assert [v[0] for v in with_spread(model, truth, 2).values()] == [4, 8, 4, *strengths]


@pytest.mark.parametrize(
    ("size", "sizes"), [(5, (3, 5, 20)), (1, (1, 4)), (40, (20, 40, 160)), (0.5, (0.25, 0.5, 2))]
)
def test_default_sizes(size, sizes):
    assert sizes_around(size) == sizes


@pytest.mark.parametrize("name", ["nested", "binomial"])
def test_each_factor_of_a_formula_is_scored_against_its_own_truth(name):
    analysis = analysis_of(SIMULATED[name])
    model, plan = analysis.description(), analysis.simulation_plan()
    table = summarise_recovery(run(model, plan, [plan.size], [2], 2))
    assert (table["failed"] == 0).all()
    assert set(table["factor"]) == {term.factor for term in model.terms}
    last = table[table["parameter"] == table["parameter"].iloc[-1]]
    for _, own in last.groupby("factor"):
        rmse = own.set_index("method")["rmse"]
        assert rmse["hierarchical"] < rmse["complete"]
    titles = [part.get_suptitle() for part in recovery_figure(table, "rows per cell").subfigs]
    assert titles[-1] == f"{last['parameter'].iloc[0]} of {last['factor'].iloc[-1]}"
