"""Which group, and which parent, each row belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Bools, Ints
from partialpool.config.limits import MAX_GROUPS
from partialpool.config.values import Label
from partialpool.data.labels import Labels, by_first_appearance, find_label
from partialpool.data.rows import Rows
from partialpool.data.table import some
from partialpool.errors import UserError
from partialpool.model.design import Design, Factor, Predictor
from partialpool.model.formula.syntax import quoted


@dataclass(frozen=True)
class Grouping:
    labels: tuple[str, ...]
    group: Ints  # by row
    parent_labels: tuple[str, ...] = ()
    parent: Ints | None = None  # by group

    def factors(self, slopes: Sequence[Predictor] = ()) -> tuple[Factor, ...]:
        groups = Factor(self.labels, self.group, tuple(slopes))
        if self.parent is None:
            return (groups,)
        return Factor(self.parent_labels, self.parent[self.group]), groups


def nest(inner: Labels, outer: Labels | None) -> Grouping:
    if outer is None:
        return Grouping(tuple(inner.texts), inner.codes.astype(np.int64))
    pairs, group = by_first_appearance(
        outer.codes.astype(np.int64) * len(inner.texts) + inner.codes
    )
    parent, own = np.divmod(pairs, len(inner.texts))
    labels = tuple(inner.texts[code] for code in own)
    return Grouping(labels, group.astype(np.int64), tuple(outer.texts), parent)


def group_rows(rows: Rows) -> Grouping:
    *outer, inner = rows.reading.group
    grouping = nest(rows.labels(inner), rows.labels(outer[0]) if outer else None)
    require_group_limit(len(grouping.labels), rows.place.file, inner)
    return grouping


def require_group_limit(count: int, file: str, name: str) -> None:
    if count > MAX_GROUPS:
        raise UserError(
            f"{file}, column {name!r}: it makes {count:,} groups, and the limit is {MAX_GROUPS:,}. "
            "Check that it names groups and not subjects, or split the analysis with `by`."
        )


def require_several_groups(data: Design, rows: Rows) -> None:
    informed: Bools = np.bincount(data.group, data.size, data.group_count) > 0
    levels = [(rows.reading.group[-1], data.labels, np.flatnonzero(informed))]
    if data.parent is not None:
        levels.append((rows.reading.group[0], data.parent_labels, np.unique(data.parent[informed])))
    for name, labels, present in levels:
        if len(present) < 2:
            found = "only one group" if len(present) else "no group"
            where = f"{rows.place.file}, column {name!r}: {found}"
            label = f", {labels[present[0]]!r}," if len(present) else ""
            fault = "has data, and pooling needs at least two. Check `group`."
            raise UserError(" ".join([where + label, fault, *data.notes]), f"{where} {fault}")


def arm_warning(grouping: Grouping, names: Sequence[str]) -> tuple[str, ...]:
    """Treatment arms given as the inner level would be shrunk together, not compared."""
    if grouping.parent is None:
        return ()
    inner = list(dict.fromkeys(grouping.labels))
    if len(inner) not in (2, 3) or len(grouping.labels) < len(inner) * len(grouping.parent_labels):
        return ()
    arm = quoted(names[1])
    return (
        f"Every {names[0]} has the same {len(inner)} values of {names[1]} ({some(inner)}). If "
        "these are treatment arms, this model estimates no treatment effect. Write a `formula` "
        f"with {arm} + ({arm} | {quoted(names[0])}), or use `model: normal` "
        f"with `group: {names[0]}`, a `measure`, and `arm: {{column: {names[1]}, control: ...}}`.",
    )


def find_group(data: Design, baseline: Sequence[Label]) -> int:
    """The number of the group that `baseline` names: a label, or a parent's and then a label."""
    members = np.arange(data.group_count)
    if data.coding and len(baseline) > 1:
        baseline = [":".join(map(str, baseline))]
    if len(baseline) == 2:
        members = members[data.parent == find_label(baseline[0], data.parent_labels, "baseline")]
    labels = list(dict.fromkeys(data.labels[member] for member in members))
    label = labels[find_label(baseline[-1], labels, "baseline")]
    found = [int(member) for member in members if data.labels[member] == label]
    if len(found) > 1:
        raise UserError(
            f"baseline: several parents have a {label!r}. Write `baseline: [PARENT, {label}]`."
        )
    return found[0]
