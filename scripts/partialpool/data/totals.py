"""Rows that sum up the others, as spreadsheets and official tables often end with."""

import re

import numpy as np

from partialpool.arrays import Bools
from partialpool.data.rows import Rows
from partialpool.data.table import counted, folded

_TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?:?|overall|gesamt|insgesamt|summe|totaal|totale|итого|合计|合計"
)
_TOTAL_IF_LAST = re.compile(r"(all|sum|mean|average|pooled|combined|summary):?|total \(.*\)")


def settle_totals(rows: Rows, additive: list[str], counted_rows: bool) -> Rows:
    """Refuse, drop or keep them, as `total_row` says. `additive` names columns that add up."""
    if rows.reading.total_row == "keep":
        return rows
    count = len(rows)
    for name in rows.reading.group:
        rows = _settle(rows, _named_total(rows, name), name)
    if len(rows) < count:
        return rows
    return _settle(rows, _summing(rows, additive, counted_rows), rows.reading.group[-1])


def _settle(rows: Rows, totals: Bools, name: str) -> Rows:
    if not totals.any():
        return rows
    if rows.reading.total_row != "drop":
        rows.refuse(
            totals,
            name,
            "looks like a total of other rows, which would count them twice. "
            "Set `total_row: drop` to leave it out, or `total_row: keep` if it is a real group.",
        )
    note = f"Left out {counted(int(totals.sum()), 'total row')}: {rows.lines(totals)}."
    return rows.without(totals).noting(note)


def _named_total(rows: Rows, name: str) -> Bools:
    labels = rows.texts[name]
    used = np.flatnonzero(np.bincount(labels.codes)).tolist()
    words = {folded(labels.texts[code]): code for code in used}
    totals = np.zeros(len(labels.texts), dtype=bool)
    for word, code in words.items():
        subtotal = word.endswith(" total") and word.removesuffix(" total") in words
        totals[code] = subtotal or bool(_TOTAL.fullmatch(word))
    last = labels.codes[-1]
    if _TOTAL_IF_LAST.fullmatch(folded(labels.texts[last])) and (labels.codes == last).sum() == 1:
        totals[last] = True
    return totals[labels.codes] & (len(used) > 1)


def _summing(rows: Rows, additive: list[str], counted_rows: bool) -> Bools:
    """A row, alone in its group, that equals the sum of the rest in every additive column."""
    codes = rows.texts[rows.reading.group[-1]].codes
    found = np.zeros(len(codes), dtype=bool)
    columns = [rows.numbers[name].values for name in additive]
    if not all(0 <= values.min() <= values.max() < np.inf for values in columns):
        return found
    halves = [values.sum() / 2 for values in columns]
    # Few rows, small counts or a single column can add up by chance, so more is asked of them.
    several_counts = counted_rows and len(columns) > 1
    if several_counts and min(halves) >= 50 and len(codes) >= 3:
        found[:] = True
    elif min(halves) > 1 and len(codes) >= (4 if several_counts else 5):
        found[[0, -1] if several_counts else -1] = True
    for values, half in zip(columns, halves, strict=True):
        slack = 0.0 if (values[:1000] % 1 == 0).all() else 1e-4 * half  # totals get rounded
        found[found] = np.abs(values[found] - half) <= slack
    if found.sum() != 1 or (codes == codes[found.argmax()]).sum() > 1:
        found[:] = False
    return found
