"""Which estimators go with each engine.

It is kept apart from the engines, so that a change here does not make Stan sample again.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from partialpool.compare.estimators.adjusted_risks import AdjustedRisks
from partialpool.compare.estimators.dispersed import dispersed_estimators
from partialpool.compare.estimators.measurements import Measurements
from partialpool.compare.estimators.protocol import Estimators
from partialpool.compare.estimators.three_levels import NestedBetaEstimators, NestedGammaEstimators
from partialpool.compare.estimators.two_arms import TwoArmEstimators
from partialpool.compare.estimators.two_levels import BetaEstimators, GammaEstimators
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine

_BY_ENGINE: dict[str, Callable[[Any], Estimators]] = {
    "conjugate.beta_rates": BetaEstimators,
    "conjugate.gamma_rates": GammaEstimators,
    "gaussian.one_column": Measurements,
    "gaussian.two_columns": Measurements,
    "latent.dispersed": dispersed_estimators,
    "latent.logistic": AdjustedRisks,
    "latent.nested_beta": NestedBetaEstimators,
    "latent.nested_gamma": NestedGammaEstimators,
    "latent.two_arms": TwoArmEstimators,
}


def _choose(engine: Engine) -> Estimators:
    return _BY_ENGINE[choose_engine(engine.model).module](engine)


# Building it passes over the rows, and every step of an assessment asks for it.
estimators_of = cast("Callable[[Engine], Estimators]", lru_cache(maxsize=1)(_choose))
