"""The cases that are predicted for, each as a group of its own: only marginals are reported."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.engines.protocol import AnyEngine
from partialpool.model.design import Cases, Design, Factor, Predictor

NEW_GROUP, NEW_PARENT = "new group", "new parent"


def conditions(rows: Design, measured: bool) -> dict[str, Floats]:
    """What is given about each case, by its column in predictions.csv."""
    given = {} if measured else {"size": rows.size}
    if rows.se is not None:
        given["se"] = rows.se
    for predictor in (rows.varying, *rows.covariates):
        if predictor is not None:
            given[f"at[{predictor.name}]"] = predictor.values
    if rows.offset is not None:
        given["expected_risk"] = 1 / (1 + np.exp(-rows.offset))
    return given


def unused(label: str, taken: tuple[str, ...]) -> str:
    while label in taken:
        label = f"new {label}"
    return label


def middle(values: Floats) -> Floats:
    """The median, as one of the values, so that a number of trials stays whole."""
    return np.quantile(values, [0.5], method="lower")


def usual_sizes(engine: AnyEngine) -> Floats:
    """By group: its whole size if its rows are alike, and otherwise that of its average row."""
    data = engine.data
    sizes = sum_by(data.group, data.size, data.group_count)
    if (
        not engine.model.likelihood.is_count
        or data.covariates
        or data.coding
        or data.offset is not None
        or engine.model.dispersed
    ):
        sizes /= np.bincount(data.group)
    if engine.model.likelihood.has_trials:
        sizes = np.ceil(sizes)
    return np.where(sizes > 0, sizes, middle(sizes[sizes > 0]))


def _averaged(
    data: Design, average: Callable[[Floats], Floats], size: Floats, factors: list[Factor]
) -> Design:
    """A row for each group of `factors`, with `average` applied to each predictor."""

    def averaged(predictors: tuple[Predictor, ...]) -> tuple[Predictor, ...]:
        return tuple(replace(each, values=average(each.values)) for each in predictors)

    pairs = zip(factors, data.factors, strict=True)
    return Design(
        tuple(replace(new, slopes=averaged(old.slopes)) for new, old in pairs),
        outcome=np.full(len(size), np.nan),
        size=size,
        offset=None if data.offset is None else average(data.offset),
        covariates=averaged(data.covariates),
    )


def known_groups(engine: AnyEngine) -> Cases:
    """For each group, a further observation like those that it has."""
    data, count = engine.data, engine.data.group_count
    empty = sum_by(data.group, data.size, count) == 0
    weights = np.where(empty[data.group], 1, data.size)
    totals = sum_by(data.group, weights, count)

    def average(values: Floats) -> Floats:
        return sum_by(data.group, weights * values, count) / totals

    factors = [] if data.parent is None else [Factor(data.parent_labels, data.parent)]
    factors.append(Factor(data.labels, np.arange(count)))
    rows = _averaged(data, average, usual_sizes(engine), factors)
    rows = replace(rows, se=None if data.se is None else average(data.se))
    return Cases(rows, tuple(np.arange(len(factor.labels)) for factor in factors))


def new_groups(engine: AnyEngine) -> Cases:
    """A typical new group. With three levels, one in a new parent and one in each known one."""
    data, count = engine.data, 1 + len(engine.data.parent_labels)

    def average(values: Floats) -> Floats:
        return np.full(count, np.average(values, weights=data.size))

    own = np.arange(count)
    factors, known = [Factor((unused(NEW_GROUP, data.labels),) * count, own)], [np.full(count, -1)]
    if data.parent is not None:
        parents = (unused(NEW_PARENT, data.parent_labels), *data.parent_labels)
        factors, known = [Factor(parents, own), *factors], [own - 1, *known]
    rows = _averaged(data, average, middle(usual_sizes(engine)).repeat(count), factors)
    se = None if data.se is None else middle(data.se).repeat(count)
    return Cases(replace(rows, se=se), tuple(known))


def describe_defaults(engine: AnyEngine, with_known: bool) -> tuple[str, ...]:
    data = engine.data
    if data.se is not None:
        what = f"has the data's median standard error, {middle(data.se)[0]:.4g}"
        own = "standard error"
    elif not engine.model.likelihood.is_count:
        what, own = "is a single measurement", ""
    else:
        size = engine.model.likelihood.size_name
        what, own = f"has the data's median {size}, {middle(usual_sizes(engine))[0]:,.10g}", size
    notes = [f"The observation in a new group {what}."]
    has_predictors = bool(data.covariates or data.varying or data.inputs or data.offset is not None)
    if has_predictors:
        notes.append(
            "A new group's own estimate holds for the whole data's mix of cases, with the data's "
            f"average traits. Its observation has each {'term' if data.coding else 'predictor'} at "
            "its mean, and categories in their shares."
        )
    kept = " and ".join(filter(None, [own, "mean predictors" * has_predictors]))
    if with_known and len(data.factors) > 1 and data.coding:
        notes.append(
            "An observation in a known group is in a new level of every other factor, but for "
            "those that hold the group."
        )
    if with_known and kept:
        notes.append(f"An observation in a known group has that group's own {kept}.")
    return tuple(notes)
