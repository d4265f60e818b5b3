"""Everything that sets the hierarchy beside the two extremes."""

from typing import cast

from partialpool.compare.adjustment import observed_expected
from partialpool.compare.classical import classical_test
from partialpool.compare.estimates import point_estimates
from partialpool.compare.estimators.choice import estimators_of
from partialpool.compare.formulas.assessment import assess_formula
from partialpool.compare.held_out import leave_one_group_out
from partialpool.compare.results import Pooling
from partialpool.compare.table import compare_methods
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.results import Solution


def assess(engine: AnyEngine, solution: Solution, seed: int) -> Pooling:
    if isinstance(engine, Multilevel):
        return assess_formula(engine, solution, seed)
    engine = cast(Engine, engine)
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
