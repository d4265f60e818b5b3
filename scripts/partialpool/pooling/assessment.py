"""Everything that sets the hierarchy beside the two extremes."""

from partialpool.families.evidence.choice import evidence_of
from partialpool.families.protocol import Family
from partialpool.inference.results import Solution
from partialpool.pooling.adjustment import observed_expected
from partialpool.pooling.classical import classical_test
from partialpool.pooling.estimates import point_estimates
from partialpool.pooling.held_out import leave_one_group_out
from partialpool.pooling.results import Pooling
from partialpool.pooling.table import compare_methods


def assess(family: Family, solution: Solution, seed: int) -> Pooling:
    evidence, estimates = evidence_of(family), point_estimates(solution)
    table, notes = compare_methods(family, solution)
    return Pooling(
        table,
        classical_test(evidence.variation(estimates)),
        leave_one_group_out(family, solution, seed),
        evidence.funnels(estimates),
        observed_expected(family, solution),
        notes,
    )
