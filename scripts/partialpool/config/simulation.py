"""What the key `simulate` asks for, and what can be wrong with it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from partialpool.config.analysis import Analysis
from partialpool.config.formulas import Problems
from partialpool.config.limits import MAX_CELLS, MAX_GROUPS, MAX_ROWS
from partialpool.config.sections import Simulate, SimulatedColumn
from partialpool.config.values import nearest
from partialpool.model.formula.terms import Formula, parse_formula
from partialpool.model.simulation_plan import ColumnPlan, SimulationPlan

_DESIGN_KEYS = ("groups", "size", "trials", "columns")


def _formula(analysis: Analysis) -> Formula | None:
    """The user's, or the one that the keys stand for."""
    text = analysis.description().formula
    return parse_formula(text) if text else None


def _usual_columns(analysis: Analysis, formula: Formula) -> dict[str, ColumnPlan]:
    """Every column that `simulate.columns` may describe, as it is when that does not."""
    found = dict.fromkeys(formula.predictors, ColumnPlan())
    found |= dict.fromkeys((*formula.categories, *analysis.categorical), ColumnPlan(("a", "b")))
    exposure = analysis.exposure_in_formula
    sizes = exposure.columns if exposure else [analysis.exposure]
    ones = filter(None, (*sizes, analysis.se, analysis.variance))
    found |= dict.fromkeys(ones, ColumnPlan((1,)))
    found |= {analysis.expected: ColumnPlan((0.5,))} if analysis.expected else {}
    return {name: own for name, own in found.items() if name not in formula.group_columns}


def _planned(column: SimulatedColumn) -> ColumnPlan:
    return ColumnPlan(column.values, column.mean, column.sd, column.per)


def plan_of(analysis: Analysis, asked: Simulate) -> SimulationPlan:
    formula, counts = _formula(analysis), asked.groups
    if isinstance(counts, Mapping):
        names = formula.group_columns if formula else analysis.group
        counts = tuple(counts[name] for name in names)
    plan = SimulationPlan(counts, asked.size or 1, dict(asked.truth), analysis.center)
    if formula is None:
        return plan
    reading = analysis.reading()
    if analysis.data:
        return replace(plan, reading=reading)
    if not analysis.formula:
        role = "successes" if analysis.model == "logistic" else "outcome"
        reading[role] = analysis.names().outcome
    columns = {name: _planned(column) for name, column in asked.columns.items()}
    columns |= {n: own for n, own in _usual_columns(analysis, formula).items() if n not in columns}
    combinations = math.prod(len(own.values) or 1 for own in columns.values() if not own.per)
    size = asked.size or combinations
    return replace(plan, size=size, reading=reading, columns=columns, trials=asked.trials or 1)


def group_problems(analysis: Analysis, asked: Simulate) -> Problems:
    """Those that must be mended before the keys describe a model at all."""
    if analysis.data:
        for key in (key for key in _DESIGN_KEYS if getattr(asked, key)):
            yield f"simulate.{key}", "Give either `data`, whose design is then used, or this key."
    elif not asked.groups:
        yield "simulate.groups", "This key is required, or else `data` with the design."
    elif analysis.model:
        if analysis.group and len(analysis.group) != len(asked.groups):
            yield "group", "Give as many names here as there are numbers in `simulate.groups`."
        elif not analysis.group and (len(asked.groups) > 2 or isinstance(asked.groups, Mapping)):
            yield "group", "This key is required: a name for each of `simulate.groups`, in order."


def simulation_problems(analysis: Analysis) -> Problems:
    if (asked := analysis.simulate) is None:
        return
    formula = _formula(analysis)
    if formula is None:
        for key in ("data", "simulate.trials", "simulate.columns"):
            if getattr(asked if "." in key else analysis, key.rpartition(".")[2]):
                either = "Give either `data` (a file) or `simulate`. " * (key == "data")
                yield key, f"{either}To simulate with this key, write the model as a `formula`."
    if analysis.outcome_columns is None:
        yield (
            "formula",
            "To simulate, the outcome must be a column, its log, cbind(successes, failures) or "
            "cbind(successes, trials - successes).",
        )
    elif analysis.data:
        return
    elif not (asked.size or analysis.formula):
        yield "simulate.size", "This key is required."
    elif faults := list(_label_problems(analysis, asked, formula)):
        yield from faults
    else:
        yield from _column_problems(analysis, asked, formula) if formula else ()
        yield from _size_problems(analysis, plan_of(analysis, asked), formula)


def _label_problems(analysis: Analysis, asked: Simulate, formula: Formula | None) -> Problems:
    names = formula.group_columns if formula else analysis.group
    is_named = isinstance(asked.groups, Mapping)
    if set(asked.groups) != set(names) if is_named else formula and len(asked.groups) != len(names):
        shape = ", ".join(f"{name}: NUMBER" for name in names)
        yield "simulate.groups", f"Give the levels of each column of labels, as in {{{shape}}}."


def _column_problems(analysis: Analysis, asked: Simulate, formula: Formula) -> Problems:
    assert analysis.outcome_columns
    usual, (_, failures, trials) = _usual_columns(analysis, formula), analysis.outcome_columns
    if asked.trials and not (failures or trials or analysis.model == "logistic"):
        yield "simulate.trials", "This needs `family: binomial`, with `trials` or cbind()."
    if analysis.family == "ordinal" and not analysis.categories:
        yield "categories", "This key is required: the outcome's categories, the lowest first."
    for name, column in asked.columns.items():
        key, is_normal = f"simulate.columns.{name}", {"mean", "sd"} & column.model_fields_set
        has_words = any(isinstance(value, str | bool) for value in column.values)
        is_category = name in (*formula.categories, *analysis.categorical)
        if name == trials:
            yield key, "Give the number of trials in each row as `simulate.trials`."
        elif name not in usual:
            others = nearest(name, usual) if usual else "It has none."
            yield key, f"This is no predictor, exposure or standard error of the model. {others}"
        elif column.values and is_normal:
            yield key, "Give either `values`, or `mean` and `sd`."
        elif column.per not in (None, *formula.group_columns):
            yield f"{key}.per", nearest(str(column.per), formula.group_columns)
        elif is_category and not column.values:
            yield key, "This is a category, so list its `values`."
        elif (
            has_words and not is_category and (usual[name].values or name in formula.in_arithmetic)
        ):
            yield key, "The model computes with this column, so its values must be numbers."


def _size_problems(analysis: Analysis, plan: SimulationPlan, formula: Formula | None) -> Problems:
    cells, sizes = math.prod(plan.groups), (plan.size, *analysis.recover.sizes)
    levels = [plan.groups[0], cells]
    if formula:
        counts = dict(zip(formula.group_columns, plan.groups, strict=True))
        levels = [math.prod(counts[name] for name in factor) for factor in formula.bars]
    if min(levels) < 2 or max(levels) > MAX_GROUPS:
        yield "simulate.groups", f"Simulate from 2 to {MAX_GROUPS:,} groups."
    if analysis.model != "poisson" and any(size % 1 for size in sizes):
        yield "simulate.size", "A number of rows or trials must be whole, in `recover.sizes` too."
    rows = cells * (1 if analysis.model in ("binomial", "poisson") else max(sizes))
    if rows > MAX_ROWS or rows * len(plan.columns or analysis.covariates) > MAX_CELLS:
        yield (
            "simulate.size",
            f"The limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} covariate values.",
        )
