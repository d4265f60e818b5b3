from itertools import product

import numpy as np
import pytest
from scipy import stats

from partialpool.studies.uniformity import band, p_value


def test_p_values_match_an_enumeration_of_all_outcomes():
    outcomes = np.array([c for c in product(range(8), repeat=4) if sum(c) == 7])
    chances = stats.multinomial.pmf(outcomes, 7, [0.25] * 4)
    below, each = outcomes.cumsum(axis=1)[:, :-1], stats.binom(7, [0.25, 0.5, 0.75])
    extremity = np.minimum(each.cdf(below), each.sf(below - 1)).min(axis=1)
    for counts, own in zip(outcomes, extremity, strict=True):
        assert p_value(counts) == pytest.approx(chances[extremity <= own * (1 + 1e-9)].sum())


def test_uniform_ranks_leave_the_band_as_often_as_stated():
    runs, level = 20_000, 0.05
    counts = np.random.default_rng(0).multinomial(1000, [0.01] * 100, runs)
    low, high = band(1000, 100, level)
    below = counts.cumsum(axis=1)[:, :-1]
    left = ((below < low) | (below > high)).any(axis=1)
    assert abs(left.mean() - level) < 4 * np.sqrt(level * (1 - level) / runs)
    # The figure and the verdict are the same test.
    assert [p_value(each) <= level for each in counts[:150]] == list(left[:150])


def test_ranks_that_are_all_alike_have_no_chance():
    assert p_value(np.bincount([0] * 200, minlength=100)) == 0
