from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.errors import UserError
from partialpool.studies.crosscheck import as_sample, crosscheck
from partialpool.studies.metropolis import sample_lines
from partialpool.studies.three_poolings import SETTINGS, sample_poolings
from partialpool.verify.diagnostics import ess_of_means

SHORT = {"chains": 8, "warmup": 500, "draws": 800, "thin": 2}
LINES = {"mu": 1, "tau[intercept]": 1, "tau[x]": 0.7, "sigma": 1}


def as_route(engine, settings):
    draws = sample_lines(engine, "hierarchical", settings, seed=1)
    return as_sample(engine, draws.state, draws.effects, settings["chains"], {}, settings)


@pytest.fixture(scope="module")
def reference(reference_experiment):
    return as_route(reference_experiment, SETTINGS), solve(reference_experiment, seed=1)


def test_the_reference_experiment_agrees_with_the_analytic_route(reference_experiment, reference):
    found = crosscheck(reference_experiment, *reference)
    assert found.conclusion == "agrees", found.verdict.reasons


def test_a_biased_sampler_disagrees(reference_experiment, reference):
    sample, solution = reference
    biased = replace(sample, state=sample.state | {"sigma": 1.02 * sample.state["sigma"]})
    found = crosscheck(reference_experiment, biased, solution)
    assert found.conclusion == "disagrees"
    assert "sigma" in found.verdict.reasons[0]


def test_chains_that_are_too_short_are_inconclusive(reference_experiment, reference):
    sample = as_route(reference_experiment, {"chains": 4, "warmup": 50, "draws": 50, "thin": 1})
    found = crosscheck(reference_experiment, sample, reference[1])
    assert found.conclusion == "inconclusive"
    assert "agreement" not in {check.kind for check in found.verdict.checks}


@pytest.mark.parametrize("method", ["none", "complete"])
def test_the_extremes_match_least_squares(simulated, method):
    """With flat lines and a prior of 1/sigma, each coefficient is t and the variance inverse χ²."""
    engine = simulated(
        "regression", (6,), 6, LINES, correlated=False, priors={"sigma": "power(-1)"}
    )
    data = engine.data
    member = np.eye(6)[data.group] if method == "none" else np.ones((36, 1))
    design = np.hstack([member, member * data.varying.centred[:, None]])
    estimate, (squares,), *_ = np.linalg.lstsq(design, data.outcome)
    df = 36 - design.shape[1]
    se = np.sqrt(squares / df * np.diag(np.linalg.inv(design.T @ design)))

    draws = sample_lines(engine, method, SHORT, seed=1)
    lines = np.hstack([values[:, : member.shape[1]] for values in draws.effects.values()])
    uniform = np.column_stack(
        [
            stats.t.cdf((lines - estimate) / se, df),
            stats.chi2.sf(squares / draws.state["sigma"] ** 2, df),
        ]
    )
    for p in (0.05, 0.25, 0.5, 0.75, 0.95):
        below = 1.0 * (uniform < p)
        error = np.sqrt(p * (1 - p) / ess_of_means(below, SHORT["chains"]))
        assert error.max() < 0.02
        assert (np.abs(below.mean(axis=0) - p) < 4.5 * error).all()
    assert all(0.2 < rate < 0.55 for rate in draws.acceptance_rates.values())


def test_a_group_with_one_x_value_has_no_line_of_its_own(simulated):
    engine = simulated("regression", (6,), 4, LINES, correlated=False)
    engine = engines.build(engine.data.take(np.arange(3, 24)), engine.model)
    with pytest.raises(UserError, match="one x value"):
        sample_lines(engine, "none", SHORT, seed=1)


@pytest.mark.system
@pytest.mark.parametrize(
    ("truth", "keys"),
    [
        (LINES | {"rho": 0.6, "coef": 0.5}, {"covariates": ("z",)}),
        ({"mu": 1, "tau": 0.1}, {"varying": None, "known_sd": 2.0}),
    ],
)
def test_other_regressions_agree_and_report_every_run(simulated, truth, keys):
    engine = simulated("regression", (15,), 6, truth, **keys)
    poolings = sample_poolings(engine, seed=1)
    found = crosscheck(engine, poolings.hierarchical, solve(engine, seed=1))
    assert found.conclusion == "agrees", found.verdict.reasons
    assert poolings.runs["converged"].all()
    assert list(poolings.estimates["method"].unique()) == ["none", "complete", "hierarchical"]
