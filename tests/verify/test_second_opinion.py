from dataclasses import replace

import numpy as np
import pytest

from partialpool.engines.analytic.solution import solve
from partialpool.verify.agreement import verify
from partialpool.verify.second_opinion import LONGER, settle
from tests.support.fitting import resampler, sampled, simulated
from tests.support.planted_bugs import shifted


@pytest.fixture(scope="module")
def routes():
    engine = simulated("normal", (8,), 5, {"mu": 0, "tau": 1}, 1, known_sd=2)
    first = sampled(engine, is_one_of_many=True)
    return engine, first, solve(engine, 1), resampler(engine)(first, LONGER)


def bias_of(engine, first, solution, z):
    """The shift of the analytic `mu`, in sds, that puts its mean z errors below Stan's."""

    def gap(bias):
        found = verify(engine, first, shifted(solution, "population", [0], bias)).comparisons
        return found.query("parameter == 'mu' and statistic == 'mean'")["z"].item()

    return 0.1 * (z - gap(0)) / (gap(0.1) - gap(0))


def never(*_):
    raise AssertionError("Stan was run again.")


def test_fresh_draws_are_longer_and_independent(routes):
    _, first, _, longer = routes
    assert longer.settings == first.settings | {"draws": 4000}
    start, again = (own.state["mu"].reshape(4, -1)[:, :1000].ravel() for own in (first, longer))
    assert abs(np.corrcoef(start, again)[0, 1]) < 5 / np.sqrt(len(start))


def test_agreement_needs_no_more_draws(routes):
    engine, first, solution, _ = routes
    drawn, verdict = settle(engine, first, solution, never)
    assert drawn is first and verdict.passed and not verdict.notes


def test_unlucky_draws_do_not_fail_a_correct_fit(routes):
    engine, first, solution, longer = routes
    shift = -bias_of(engine, first, solution, 5.5) * solution.tables.population["sd"][0]
    unlucky = replace(first, state=first.state | {"mu": first.state["mu"] + shift})
    assert not verify(engine, unlucky, solution).passed
    drawn, verdict = settle(engine, unlucky, solution, lambda *_: longer)
    assert verdict.passed and drawn.state is longer.state
    assert "afresh with 4,000 draws" in verdict.notes[0]


def test_a_bias_that_the_first_draws_would_let_pass_is_refused(routes):
    engine, first, solution, longer = routes
    biased = shifted(solution, "population", [0], bias_of(engine, first, solution, 4.15))
    assert verify(engine, first, biased).passed
    verdict = settle(engine, first, biased, lambda *_: longer)[1]
    assert [check.name for check in verdict.checks if not check.passed] == ["hyperparameters"]


def test_a_fit_that_fails_in_any_case_is_not_sampled_again(routes):
    engine, first, solution, _ = routes
    far = shifted(solution, "population", [0], bias_of(engine, first, solution, 12))
    near = shifted(solution, "population", [0], bias_of(engine, first, solution, 5.5))
    inaccurate = replace(near, accuracy=replace(near.accuracy, edge_mass=0.1))
    for faulty in (far, inaccurate):
        assert not settle(engine, first, faulty, never)[1].passed
