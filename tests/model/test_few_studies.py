import numpy as np

from tests.support.few_studies import covers
from tests.support.fitting import engine_of


def test_three_studies_cover_the_mean_and_a_new_study_when_they_truly_differ():
    rng = np.random.default_rng(1)
    coverage = np.mean([covers(rng, 3, 3) for _ in range(300)], axis=0)
    assert (coverage > 0.9 - 2 * np.sqrt(0.09 / 300)).all()


def test_chance_agreement_does_not_shrink_the_prior_of_their_spread():
    agreeing = engine_of("normal", [0.5, 0.501, 0.499], se=0.2)
    assert 0.4 <= agreeing.priors["tau"].arguments[-1] < 0.401
