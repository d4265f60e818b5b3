"""Observed against expected counts."""

import pandas as pd

from partialpool.arrays import sum_by
from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.decisions.expected import counts_of_formula
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import Engine
from partialpool.results import Solution


def observed_expected(engine: Engine, solution: Solution) -> pd.DataFrame | None:
    """A row per unit, for the logistic and Poisson models. Expected counts sum to the observed."""
    counts = estimators_of(engine).observed_expected(point_estimates(solution))
    return None if counts is None else pd.concat([engine.units, counts], axis=1)


def formula_observed_expected(engine: Multilevel, solution: Solution) -> pd.DataFrame | None:
    """The same for the levels of a formula's leading factor, if the outcome is a count."""
    if (counts := counts_of_formula(engine, solution.tables)) is None:
        return None
    size = pd.Series(sum_by(engine.data.group, engine.data.size, len(counts)))
    crude = counts["observed"] / size.where(size > 0)
    return pd.concat([engine.units.assign(size=size, crude_rate=crude), counts], axis=1)
