"""Everything that sets a formula's hierarchy beside the two extremes."""

from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats
from partialpool.compare.adjustment import formula_observed_expected
from partialpool.compare.classical import classical_test
from partialpool.compare.formulas.classical import formula_variation
from partialpool.compare.formulas.cross_validation import CrossValidation, ScalesPosterior
from partialpool.compare.formulas.funnels import formula_funnels
from partialpool.compare.formulas.left_out import LeftOut, Levels, Rows
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.formulas.table import formula_table
from partialpool.compare.formulas.variants import LatentVariant, Variant
from partialpool.compare.held_out import summarise_scores
from partialpool.compare.results import HeldOut, Pooling
from partialpool.engines.multilevel.core import Multilevel
from partialpool.model.description import INTERCEPT
from partialpool.results import Solution

_LESSER_EFFORT = 0.3  # for the scores that only the comparison of analyses uses
_MOST_WORK = 1e9  # for a node of those; past it they are not made
_TOLERANCE = 1e-4


def _tested(engine: Multilevel) -> tuple[str, ...]:
    """The estimand that each varying column's tail area is of."""
    names = [estimand.name for estimand in engine.model.estimands]
    level = INTERCEPT if engine.model.by_coefficient else "theta"
    return tuple(
        level if column == INTERCEPT else own if own in names else f"effect[{column}]"
        for column, own in ((column, f"slope[{column}]") for column in engine.model.groups.columns)
    )


def _as_modelled(methods: Methods, like: Variant) -> Variant:
    """With the model's priors, and starting from the sites that `like` has found."""
    found = replace(like, prior=methods.model.prior, maximises=False)
    return replace(found, tolerance=_TOLERANCE) if isinstance(found, LatentVariant) else found


def formula_held_out(methods: Methods, seed: int) -> HeldOut:
    engine, solution, lead = methods.engine, methods.solution, methods.engine.model.lead
    rng, rule = np.random.default_rng([seed, *b"held out"]), solution.rule
    variant, centre = _as_modelled(methods, methods.model), rule.weights @ rule.nodes
    partial = ScalesPosterior(variant, centre, rng)
    scores = CrossValidation(partial, Levels(variant, lead, True)).scores(rule, solution.accuracy)

    pooled = _as_modelled(methods, methods.without(lead).search.variant)
    complete = ScalesPosterior(pooled, centre, rng, without=lead)
    of_complete = CrossValidation(complete, Levels(pooled, lead, False)).scores(
        complete.whole(complete.can_sample(1)).rule,
        replace(solution.accuracy, method="importance sampling"),
    )

    def lesser(left_out: LeftOut) -> Floats | None:
        if left_out.cost > _MOST_WORK:
            return None
        found = CrossValidation(partial, left_out, _LESSER_EFFORT).scores(rule, solution.accuracy)
        return found.log_score

    others = (at for at in range(len(engine.model.terms)) if at != lead)
    by_factor = {at: lesser(Levels(variant, at, False)) for at in others}
    found = summarise_scores(engine, scores, of_complete.log_score, _tested(engine))
    return replace(
        found,
        by_other_factor=tuple((at, own) for at, own in by_factor.items() if own is not None),
        by_row=lesser(Rows(variant)),
    )


def assess_formula(engine: Multilevel, solution: Solution, seed: int) -> Pooling:
    methods = Methods(engine, solution)
    table, notes = formula_table(methods)
    with np.errstate(all="ignore"):
        return Pooling(
            table,
            classical_test(formula_variation(methods)),
            formula_held_out(methods, seed),
            formula_funnels(methods),
            formula_observed_expected(engine, solution),
            notes,
        )
