"""What was done to the user's columns before the model saw them, for the methods paragraph."""

from collections.abc import Iterator

from partialpool.data import times
from partialpool.data.measures import has_zero_cell
from partialpool.figures.scales import amount, number
from partialpool.figures.view import FitView
from partialpool.figures.words import listed, quoted
from partialpool.model.formula.calls import OPTIONS, options_of
from partialpool.model.likelihoods.ordinal import scores

_WALD = "its large-sample variance"
_FROM_ARMS = {
    "mean_difference": "the treated mean less the control mean, with variance sd₁²/n₁ + sd₀²/n₀",
    "standardized_mean_difference": (
        "Hedges' g (the treated mean less the control mean, over their pooled sd, with the exact "
        f"correction for small samples), with {_WALD}"
    ),
}


def _rows(view: FitView) -> Iterator[str]:
    analysis, table = view.analysis, view.data.table
    if analysis.where:
        kept = [
            f"{view.called(column)} was {' or '.join(quoted(str(value)) for value in values)}"
            for column, values in analysis.where.items()
        ]
        yield f"Only rows in which {listed(kept)} were used."
    if table and (lost := len(next(iter(table.left_out.values()), ()))):
        yield f"Rows with a missing value ({lost:,}) were left out."
    if analysis.success_value is not None and analysis.response:
        value = quoted(str(analysis.success_value))
        yield f"A row counted as an event if {view.called(analysis.response)} was {value}."
    read = len(next(iter(table.columns.values()))) if table else 0
    if read > view.data.row_count and not analysis.compares_arms:
        yield f"The {read:,} rows were summed within each {view.groups.noun.one}."


def _arms(view: FitView) -> Iterator[str]:
    analysis = view.analysis
    if analysis.arm:
        yield f"Rows were summarised by {view.called(analysis.arm.column)} within each comparison."
    if (arms := view.data.arms) is not None:
        if zeros := int(has_zero_cell(arms.events, arms.trials).sum()):
            yield (
                f"For figures and tests only, the comparisons with a zero cell ({zeros:,}) had "
                "each arm's share of the subjects added to both of its cells."
            )
    elif analysis.measure in _FROM_ARMS:
        yield f"Each effect was {_FROM_ARMS[analysis.measure]}."
    else:
        yield (
            f"Each {analysis.names().outcome} compared the treated arm with the control arm, and "
            f"was given {_WALD}. In a comparison with a zero cell, 0.5 was added to all four cells."
        )


def _printed(view: FitView) -> Iterator[str]:
    analysis = view.analysis
    if analysis.is_log_ratio:
        yield "Published ratios and their limits were converted to natural logarithms."
    elif analysis.measure == "correlation":
        yield "Correlations r were converted to Fisher's z = atanh(r)."
    if analysis.ci_lower:
        yield (
            f"Standard errors were derived from the width of the {100 * analysis.ci_level:g}% "
            f"confidence limits{' on that scale' * bool(analysis.natural_scale)}, by the normal "
            "quantile."
        )
    elif analysis.n:
        yield "Their standard errors were 1/√(n − 3)."
    elif analysis.variance:
        yield f"Standard errors were the square roots of {view.called(analysis.variance)}."


def scoring(view: FitView) -> str:
    """How the categories of an ordinal outcome become numbers."""
    names = view.model.categories
    first, last = (amount(score) for score in scores(names)[[0, -1]])
    if (first, last) == (names[0], names[-1]):
        return "each category counts as its own number"
    lowest, highest = quoted(names[0]), quoted(names[-1])
    return f"the categories count from {first} for {lowest} to {last} for {highest}"


def _computed(view: FitView) -> Iterator[str]:
    """What a formula's calls did, where the formula alone does not say."""
    coding = view.data.coding
    if coding is None or not view.analysis.formula:
        return
    for variable in coding.variables:
        for node in (own for own in variable.expression.walk() if own.is_a("call", *OPTIONS)):
            learnt, options = coding.learnt[node.written()], options_of(node)
            if node.value == "scale":
                what = f"subtracted {number(learnt[0])} and divided by {number(learnt[1])}"
            elif node.value == "poly":
                what = "gave " + ("raw powers" if options["raw"] else "orthonormal polynomials")
            else:
                knots = listed([number(knot) for knot in dict.fromkeys(learnt)])
                what = f"gave B-splines of degree {options['degree']}, with knots at {knots}"
            yield f"{node.written()} {what}."
    if offsets := [node.written() for node in view.analysis.parsed_formula.offsets]:
        yield f"The linear predictor had the offset {' + '.join(offsets)}."


def _predictors(view: FitView) -> Iterator[str]:
    analysis, predictors = view.analysis, view.data.predictors
    variables = view.data.coding.variables if view.data.coding else ()
    columns = [analysis.names().outcome, *(own.column for own in predictors), *view.predictors]
    for column in dict.fromkeys(columns):
        if kind := times.kind_noted(column, analysis, view.data.notes):
            yield times.describe(column, kind, analysis)
    means = {own.column: own.centre for own in predictors} | {v.name: v.centre for v in variables}
    if centres := [f"{view.called(name)} at {amount(own)}" for name, own in means.items() if own]:
        yield f"Numeric predictors were centred on their means: {listed(centres, 8)}."
    references = {own.column: own.reference for own in predictors if own.reference is not None}
    references |= {own.name: own.levels[0] for own in variables if own.levels}
    if coded := [f"{view.called(name)} against {quoted(own)}" for name, own in references.items()]:
        yield f"Categories were coded as indicators: {listed(coded, 8)}."


def transformations(view: FitView) -> Iterator[str]:
    yield from _rows(view)
    yield from _arms(view) if view.analysis.compares_arms else _printed(view)
    yield from _predictors(view)
    yield from _computed(view)
