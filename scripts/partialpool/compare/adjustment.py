"""Observed against expected counts."""

import pandas as pd

from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.engines.protocol import Engine
from partialpool.results import Solution


def observed_expected(engine: Engine, solution: Solution) -> pd.DataFrame | None:
    """A row per unit, for the logistic and Poisson models. Expected counts sum to the observed."""
    counts = estimators_of(engine).observed_expected(point_estimates(solution))
    return None if counts is None else pd.concat([engine.units, counts], axis=1)
