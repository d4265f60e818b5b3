"""Which evidence each family gives.

It is kept apart from the families, so that a change here does not make Stan sample again.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from partialpool.families.evidence.adjusted_risks import AdjustedRisks
from partialpool.families.evidence.measurements import Measurements
from partialpool.families.evidence.protocol import Evidence
from partialpool.families.evidence.three_levels import NestedBinomialEvidence, NestedPoissonEvidence
from partialpool.families.evidence.two_levels import BinomialEvidence, PoissonEvidence
from partialpool.families.protocol import Family

_BY_FAMILY: dict[str, Callable[[Any], Evidence]] = {
    "binomial": BinomialEvidence,
    "nested_binomial": NestedBinomialEvidence,
    "normal": Measurements,
    "regression": Measurements,
    "poisson": PoissonEvidence,
    "nested_poisson": NestedPoissonEvidence,
    "logistic": AdjustedRisks,
}


def _choose(family: Family) -> Evidence:
    return _BY_FAMILY[family.spec.family](family)


# Building it passes over the rows, and every step of an assessment asks for it.
evidence_of = cast("Callable[[Family], Evidence]", lru_cache(maxsize=1)(_choose))
