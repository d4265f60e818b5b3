"""Observed against expected counts."""

import pandas as pd

from partialpool.families.evidence.choice import evidence_of
from partialpool.families.protocol import Family
from partialpool.inference.results import Solution
from partialpool.pooling.estimates import point_estimates


def observed_expected(family: Family, solution: Solution) -> pd.DataFrame | None:
    """A row per unit, for the logistic and Poisson models. Expected counts sum to the observed."""
    counts = evidence_of(family).observed_expected(point_estimates(solution))
    return None if counts is None else pd.concat([family.units, counts], axis=1)
