"""Rows that sum up a few others: a school's shifts, or a region's clinics."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Bools, Floats, Ints
from partialpool.data import sums
from partialpool.data.rows import Rows
from partialpool.data.table import counted
from partialpool.errors import UserError

_MOST_PARTS = 1000  # a longer block holds records, and no published breakdown
_SCREENED = 100_000  # runs are sought in a longer file only if this many first rows have some


def settle_subtotals(rows: Rows, counts: Floats, blocks: list[Ints]) -> Rows:
    """`blocks` numbers each row's group, and its parent if it has one."""
    found = list(_searches(counts, blocks))
    if not found:
        return rows
    for parts in found if rows.reading.total_row == "drop" else ():
        # Dropping is right only if what remains is counted exactly once. The subtotal of a single
        # row is its twin, and goes too.
        for totals in (parts >= 2, parts >= 1):
            dropped, kept = (
                counts[:, side].sum(axis=1, keepdims=True) for side in (totals, ~totals)
            )
            if sums.agree(dropped, kept, counts).all():
                note = f"Left out {counted(int(totals.sum()), 'subtotal')}: {rows.lines(totals)}."
                return rows.without(totals).noting(note)
    rows.refuse(
        max((parts >= 2 for parts in found), key=np.sum),
        rows.reading.group[-1],
        "has a row that is the sum of other rows, which would count them twice. "
        + _cure(rows, "COLUMN", "Total"),
    )
    return rows


def refuse_marked(rows: Rows, marked: Bools, name: str, word: str) -> None:
    fault = (
        f"{rows.where(int(marked.argmax()), name)}: this column marks subtotals, which would count "
        "the other rows twice."
    )
    raise UserError(f"{fault} {_cure(rows, name, word)}", f"{fault} {_cure(rows, name, 'WORD')}")


def _cure(rows: Rows, name: str, word: str) -> str:
    choose = "Set `total_row: drop` to leave such rows out, or choose"
    if rows.reading.total_row == "drop":
        choose = (
            "`total_row: drop` is not safe here, since the others do not add up to these. Choose"
        )
    return (
        f"{choose} the rows to use with `where`, as in `where: {{{name}: {word}}}`. "
        "If they are all separate counts, set `total_row: keep`."
    )


def _searches(counts: Floats, blocks: list[Ints]) -> Iterator[Floats]:
    """For each layout that the rows fit, how many parts each row is the sum of."""
    for block in blocks:
        sizes = np.bincount(block)
        if several := int(((sizes > 2) & (sizes <= _MOST_PARTS)).sum()):
            parts = sums.closing_blocks(counts, block) * (sizes <= _MOST_PARTS)[block]
            if sums.beyond_luck(counts, parts, several):
                yield parts
    first = counts[:, :_SCREENED]
    for step in (1, -1):  # below their parts, and above them
        parts = sums.closing_runs(first[:, ::step])[::step]
        if sums.beyond_luck(first, parts, len(parts)):
            yield sums.closing_runs(counts[:, ::step])[::step]
