"""The cases that are predicted for, each as a group of its own: only marginals are reported."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.dataset import Cases, Dataset
from partialpool.families.protocol import Family

NEW_GROUP, NEW_PARENT = "new group", "new parent"


def is_measured(family: Family) -> bool:
    """Whether outcomes are measurements, as opposed to counts."""
    return family.terms[-1].support == "real"


def separate(cases: Cases, rows: Ints) -> Cases:
    """These rows, each in its own group and its own parent."""
    source, own = cases.rows, np.arange(len(rows))
    group = source.group[rows]
    taken = replace(source.take(rows), labels=tuple(source.labels[g] for g in group), group=own)
    if source.parent is None or cases.known_parent is None:
        return Cases(taken, cases.known_group[group])
    parent = source.parent[group]
    labels = tuple(source.parent_labels[p] for p in parent)
    taken = replace(taken, parent=own, parent_labels=labels)
    return Cases(taken, cases.known_group[group], cases.known_parent[parent])


def _unused(label: str, taken: tuple[str, ...]) -> str:
    while label in taken:
        label = f"new {label}"
    return label


def _middle(values: Floats) -> Floats:
    """The median, as one of the values, so that a number of trials stays whole."""
    return np.quantile(values, [0.5], method="lower")


def _case_sizes(family: Family) -> Floats:
    """By group: its whole size if its rows are alike, and otherwise that of its average row."""
    data = family.data
    sizes = sum_by(data.group, data.size, data.group_count)
    if is_measured(family) or data.covariates or data.offset is not None:
        sizes /= np.bincount(data.group)
    if family.terms[-1].support == "probability":
        sizes = np.ceil(sizes)
    return np.where(sizes > 0, sizes, _middle(sizes[sizes > 0]))


def _averaged(data: Dataset, average: Callable[[Floats], Floats], size: Floats) -> Dataset:
    return replace(
        data,
        group=np.arange(len(size)),
        outcome=np.full(len(size), np.nan),
        size=size,
        offset=None if data.offset is None else average(data.offset),
        varying=data.varying and replace(data.varying, values=average(data.varying.values)),
        covariates=tuple(replace(c, values=average(c.values)) for c in data.covariates),
        traits={},
        notes=(),
        truth=None,
    )


def known_groups(family: Family) -> Cases:
    """For each group, a further observation like those that it has."""
    data, count = family.data, family.data.group_count
    empty = sum_by(data.group, data.size, count) == 0
    weights = np.where(empty[data.group], 1, data.size)
    totals = sum_by(data.group, weights, count)

    def average(values: Floats) -> Floats:
        return sum_by(data.group, weights * values, count) / totals

    rows = _averaged(data, average, _case_sizes(family))
    rows = replace(rows, se=None if data.se is None else average(data.se))
    parents = None if data.parent is None else np.arange(len(data.parent_labels))
    return Cases(rows, np.arange(count), parents)


def new_groups(family: Family) -> Cases:
    """A typical new group. With three levels, one in a new parent and one in each known one."""
    data, count = family.data, 1 + len(family.data.parent_labels)

    def average(values: Floats) -> Floats:
        return np.full(count, np.average(values, weights=data.size))

    rows = replace(
        _averaged(data, average, _middle(_case_sizes(family)).repeat(count)),
        labels=(_unused(NEW_GROUP, data.labels),) * count,
        se=None if data.se is None else _middle(data.se).repeat(count),
    )
    if data.parent is None:
        return Cases(rows, np.full(count, -1))
    labels = (_unused(NEW_PARENT, data.parent_labels), *data.parent_labels)
    rows = replace(rows, parent=np.arange(count), parent_labels=labels)
    return Cases(rows, np.full(count, -1), np.arange(count) - 1)


def describe_defaults(family: Family, with_known: bool) -> tuple[str, ...]:
    data, new = family.data, new_groups(family).rows
    if new.se is not None:
        what, own = f"has the data's median standard error, {new.se[0]:.4g}", "standard error"
    elif is_measured(family):
        what, own = "is a single measurement", ""
    else:
        size = "number of trials" if family.terms[-1].support == "probability" else "exposure"
        what, own = f"has the data's median {size}, {new.size[0]:,.10g}", size
    notes = [f"The observation in a new group {what}."]
    has_predictors = bool(data.covariates or data.varying or data.offset is not None)
    if has_predictors:
        notes.append("A new group has each predictor at its mean, and categories in their shares.")
    kept = " and ".join(filter(None, [own, "mean predictors" * has_predictors]))
    if with_known and kept:
        notes.append(f"An observation in a known group has that group's own {kept}.")
    return tuple(notes)
