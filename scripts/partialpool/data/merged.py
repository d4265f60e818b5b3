"""Counts and outcomes in spreadsheet cells that are merged over several rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from partialpool.arrays import sum_by
from partialpool.data.numbers import Numbers
from partialpool.data.rows import Rows
from partialpool.data.table import Merges


def count_once(
    rows: Rows, merges: dict[str, Merges], additive: Collection[str], outcomes: Collection[str]
) -> Rows:
    """Join the rows that share such a cell into one, summing the counts that they do not share."""
    merges = {
        name: merge if rows.origin is None else merge.take(rows.origin)
        for name, merge in merges.items()
        if name in additive or name in outcomes
    }
    if not merges:
        return rows
    repeats = {name: np.diff(merge.top, prepend=-1) == 0 for name, merge in merges.items()}
    starts = ~np.logical_or.reduce(list(repeats.values()))
    first, joined = np.flatnonzero(starts), np.cumsum(starts) - 1
    shared = [rows.texts[name].codes.astype(float) for name in rows.texts]
    shared += [column.values for name, column in rows.numbers.items() if name not in additive]
    differs = np.logical_or.reduce([~np.isclose(c, c[first][joined], 0, 0, True) for c in shared])
    for name, merge in merges.items():
        cut_by_where = np.bincount(merge.top)[merge.top] < merge.height
        rows.refuse(
            (differs & (merge.height > 1)) | cut_by_where,
            name,
            "is in a cell merged over rows that the analysis tells apart, so it cannot be "
            "counted once. Unmerge it, and give each row its own value.",
        )
    if starts.all():
        return rows
    numbers: dict[str, Numbers] = {}
    for name in additive:
        column = rows.numbers[name]
        rows.values(name)  # a cell that is no number is refused at its own row
        own = np.where(repeats.get(name, False), 0.0, column.values)
        numbers[name] = replace(column, values=sum_by(joined, own, len(first)))
    note = f"A merged number is counted once, so {rows.lines(~starts)} joined the row above."
    rows = rows.take(first).noting(note)
    return replace(rows, numbers=rows.numbers | numbers)
