from types import SimpleNamespace

import numpy as np
import pytest
from arviz_stats.base import array_stats

from partialpool.integrate import quantiles
from partialpool.sampler.sampling import sample, sample_until_trusted
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.tuning import stricter
from partialpool.verify.agreement import verify
from partialpool.verify.diagnostics import diagnose, diagnostic_checks, ess_of_means
from tests.support import hard_data, planted_bugs, random_search
from tests.support.fitting import fit, simulated


def failed(verdict):
    return {check.name for check in verdict.checks if not check.passed}


@pytest.mark.system
def test_a_stan_program_without_its_jacobian_is_rejected(schools):
    priors = {"mu": "flat", "tau": "gamma(2, 0.2)"}  # proper even without the Jacobian
    assert fit(schools(**priors)).verdict.passed
    verdict = planted_bugs.JACOBIAN_DROPPED(schools(**priors))
    assert "hyperparameters" in failed(verdict)
    assert verdict.notes == ()  # a disagreement beyond chance is no reason to sample again


@pytest.mark.parametrize(
    ("design", "run"),
    [
        pytest.param(design, run, id=name, marks=[pytest.mark.system] * ("proposal" in name))
        for name, route, design, run in planted_bugs.BUGS
        if route != "Stan"
    ],
)
def test_planted_bugs_fail_a_check_of_the_answer(design, run):
    verdict = run(planted_bugs.DESIGNS[design]())
    assert {check.kind for check in verdict.checks if not check.passed} & {
        "agreement",
        "accuracy",
        "audit",
    }


_QUICK = (
    *("binomial", "normal", "poisson: 3", "poisson: one", "regression: y"),
    *("logistic: one giant group", "logistic: separation"),
)
_UNIDENTIFIED = ("normal: groups of size 1", "regression: groups of size 1")


@pytest.mark.parametrize("name", [name for name in hard_data.CASES if name.startswith(_QUICK)])
def test_hard_data(name):
    found = hard_data.outcome(name, seed=1)
    assert "cannot identify" in found if name in _UNIDENTIFIED else found.startswith("verified")


def test_both_modes_of_tau_hold_mass():
    engine = hard_data.CASES["normal: two modes"](None)
    found = fit(engine)
    assert found.verdict.passed
    tau = found.sample.state["tau"]
    assert min((tau < 0.1).mean(), (tau > 1).mean()) > 4 * ((tau > 0.1) & (tau < 1)).mean()


@pytest.mark.system
@pytest.mark.parametrize("seed", range(12))
def test_random_designs_and_priors(seed):
    outcome, words = random_search.examine(seed, wild=True)
    assert outcome in ("verified", "rerun") or (outcome == "refused" and "improper" in words), words


@pytest.mark.system
@pytest.mark.parametrize("tau", [0, 0.5])
@pytest.mark.parametrize("groups", [(3, 6), (300, 4)])
def test_three_levels_with_few_and_many_regions(groups, tau):
    truth = {"mu": -1, "tau": tau, "concentration": 30}
    assert fit(simulated("binomial", groups, 30, truth, seed=1)).verdict.reasons == []


def test_too_few_effective_draws_lead_to_a_longer_run_and_then_a_stricter(schools, executable):
    found = sample(schools(), executable("normal"), SamplerSettings(draws=30), 1, 1)
    assert (found.settings["draws"], found.settings["adapt_delta"]) == (60, 0.99)
    assert "second time" in found.notes[0] and "effective sample size" in found.notes[0]
    assert "third time" in found.notes[1]


def test_short_steps_are_kept_for_divergences():
    first = {"draws": 1000, "warmup": 100, "adapt_delta": 0.65, "metric": "unit_e"}
    strict = stricter(first)

    def deltas(*faults):
        """Each run's, if they have these faults in turn."""
        rng, found, left = np.random.default_rng(1), [], iter(faults)

        def run(settings):
            found.append(settings["adapt_delta"])
            fault = next(left, None)
            draws = rng.normal(size=(4000, 1)).cumsum(axis=0) if fault == "drift" else None
            diverging = np.arange(4000) < (fault if isinstance(fault, int) else 0)
            return SimpleNamespace(draws=draws, statistics={"diverging": diverging})

        def assess(chains):
            draws = rng.normal(size=(4000, 1)) if chains.draws is None else chains.draws
            return diagnose(["x"], draws, 4)

        sample_until_trusted(run, assess, first, strict)
        return found

    assert deltas() == [0.65]
    assert deltas("drift") == [0.65, 0.8]
    assert deltas("drift", 3, 3) == [0.65, 0.8, 0.99]
    assert deltas(3, 3, 3) == [0.65, 0.99, 0.999]
    assert deltas(3, 300) == deltas(3, "drift") == [0.65, 0.99]


def test_one_of_many_fits_starts_with_fewer_draws_but_is_retried_like_any(schools, executable):
    def draws(**asked):
        settings = SamplerSettings(is_one_of_many=True, **asked)
        return sample(schools(), executable("normal"), settings, 1, 1).settings["draws"]

    assert (draws(), draws(draws=1200)) == (1000, 1200)
    assert draws(adapt_delta=0.1) == 5000  # its long steps diverge


def test_cores_do_not_change_the_draws(rats, executable):
    one, two = (
        sample(rats(), executable("binomial"), SamplerSettings(), 5, cores) for cores in (1, 2)
    )
    assert one.tables.groups.equals(two.tables.groups)


@pytest.mark.parametrize("unit", [1.0, 1e-20])
def test_diagnostics_reject_a_stray_chain_in_any_unit(unit):
    draws = np.random.default_rng(1).normal(size=(4000, 1))
    statistics = {"diverging": np.zeros(4000)}
    assert all(c.passed for c in diagnostic_checks(diagnose(["x"], draws * unit, 4), statistics))
    draws[:1000] += 1
    statistics["diverging"][7] = 1
    checks = diagnostic_checks(diagnose(["x"], draws * unit, 4), statistics)
    assert {c.name for c in checks if not c.passed} >= {"divergences", "r_hat", "ess_bulk"}


def test_moments_that_contradict_the_quantiles_are_refused(schools):
    engine = schools()
    found = fit(engine)
    found.solution.tables.population[["mean", "sd"]] = 0.0
    assert "analytic_consistent" in failed(verify(engine, found.sample, found.solution))


def test_a_quantile_that_does_not_solve_its_equation_is_left_unsolved(monkeypatch):
    def median_of_exponential():
        ones = np.ones(1)
        return quantiles.invert(lambda x, _: -np.expm1(-x), ones / 2, 2 * ones, ones, "positive")

    assert median_of_exponential() == pytest.approx(np.log(2))
    monkeypatch.setattr(quantiles, "_CLOSE", 10)
    assert np.isnan(median_of_exponential())


@pytest.mark.parametrize("chains", [1, 4])
def test_the_effective_size_of_means_is_that_of_arviz(chains):
    rng, memory = np.random.default_rng(1), np.array([-0.9, -0.4, 0, 0, 0.3, 0.8, 0.95, 0.999])
    draws = rng.normal(size=(chains * 1001, len(memory)))
    for at in range(1, len(draws)):
        draws[at] += memory * draws[at - 1]
    draws = np.hstack([draws, draws > 2])
    expected = array_stats.ess(draws.T.reshape(-1, chains, 1001), method="mean")
    assert ess_of_means(draws, chains) == pytest.approx(expected, rel=1e-9)
    assert ess_of_means(np.ones((chains * 1000, 1)), chains) == chains * 1000
