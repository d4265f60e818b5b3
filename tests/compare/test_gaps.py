import numpy as np
import pytest
from scipy import stats

from partialpool.compare.gaps import gap_of


def test_a_gap_made_of_a_few_large_wins_is_clear():
    differences = [200.0, 30.0, 8.0, *[0.4, -0.5] * 10]
    gap = gap_of(differences)
    assert gap.total == pytest.approx(237) and gap.total < 2 * gap.se and gap.is_clear
    assert gap.se == pytest.approx(len(differences) * stats.sem(differences))
    assert gap_of([-each for each in differences]).is_clear


@pytest.mark.parametrize("differences", [[200.0, -150.0, 8.0, 1.0], [3.0, 0.0, 0.1], [50.0], []])
def test_mixed_slight_and_single_gaps_are_not(differences):
    assert not gap_of(differences).is_clear


@pytest.mark.parametrize("sd", [0.5, 5])
def test_equal_models_are_seldom_told_apart(sd):
    """The second way of being clear must add little to the t test's 5%."""
    rng, count = np.random.default_rng(1), 2000
    share = np.mean([gap_of(rng.normal(0, sd, 30).tolist()).is_clear for _ in range(count)])
    assert share < 0.05 + 4 * np.sqrt(0.05 * 0.95 / count)
