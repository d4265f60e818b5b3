"""Everything that sets the hierarchy beside the two extremes."""

from partialpool.compare.adjustment import observed_expected
from partialpool.compare.classical import classical_test
from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.compare.held_out import leave_one_group_out
from partialpool.compare.results import Pooling
from partialpool.compare.table import compare_methods
from partialpool.engines.protocol import Engine
from partialpool.results import Solution


def assess(engine: Engine, solution: Solution, seed: int) -> Pooling:
    estimators, estimates = estimators_of(engine), point_estimates(solution)
    table, notes = compare_methods(engine, solution)
    return Pooling(
        table,
        classical_test(estimators.variation(estimates)),
        leave_one_group_out(engine, solution, seed),
        estimators.funnels(estimates),
        observed_expected(engine, solution),
        notes,
    )
