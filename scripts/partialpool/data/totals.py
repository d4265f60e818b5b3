"""Rows that sum up the others, as spreadsheets and official tables often end with."""

import re

import numpy as np

from partialpool.arrays import Bools, Floats, Ints, sum_by
from partialpool.data import sums
from partialpool.data.labels import by_first_appearance
from partialpool.data.rows import Rows
from partialpool.data.subtotals import refuse_marked, settle_subtotals
from partialpool.data.table import ALL_VALUES, counted, folded
from partialpool.errors import UserError

_TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?:?|overall|gesamt|insgesamt|summe|totaal|totale|итого|合计|合計"
)
_TOTAL_IF_LAST = re.compile(r"(all|sum|mean|average|pooled|combined|summary):?|total \(.*\)")
# Such words also start the names of real groups, so the counts must bear them out.
_WIDE = re.compile(r"(all|total|whole|entire|overall)\b.*|.*(\btotals?|wide)|national|nation|state")


def settle_totals(rows: Rows, everything: Rows, additive: list[str]) -> Rows:
    """Refuse, drop or keep them, as `total_row` says.

    `everything` also has the rows that lack a value, since a total includes those.
    `additive` names the columns of counts.
    """
    keys, count = rows.reading, len(rows)
    if keys.total_row == "keep":
        return rows
    for name in keys.group:
        rows = _settle(rows, _named_total(rows, name), name)
    if len(rows) == count:
        measured = [n for n in (keys.response, keys.se, keys.variance) if n and n in rows.numbers]
        totals = _summing(rows, additive or measured, bool(additive))
        if additive and not totals.any():
            totals = _nearly_summing(rows, everything, additive)
        rows = _settle(rows, totals, keys.group[-1])
    if not additive or not _are_counts(counts := _counts(rows, additive)):
        return rows
    parents = [rows.texts[keys.group[0]].codes.astype(np.int64)] if len(keys.group) > 1 else []
    # A column that marks the subtotals gives the better message. Sums make the safer drop.
    if keys.total_row is None:
        _refuse_marked(rows, everything, additive)
    rows = settle_subtotals(rows, counts, [_groups(rows), *parents])
    if keys.total_row == "drop":
        _refuse_marked(rows, everything, additive)
    return rows


def _refuse_marked(rows: Rows, everything: Rows, additive: list[str]) -> None:
    """Subtotals that a column marks. This finds them even if every group has suppressed cells."""
    covariates = {name: rows.texts[name] for name in rows.reading.covariates if name in rows.texts}
    for name, labels in (rows.marks | covariates).items():
        codes = (everything.marks | everything.texts)[name].codes
        for code, word in enumerate(labels.texts):
            if not ALL_VALUES.fullmatch(word.casefold()):
                continue
            marked, sizes = labels.codes == code, _columns(everything, additive)[-1]
            mixed = marked.any() and not marked.all()
            if mixed and sums.covers(codes == code, sizes, _groups(everything)):
                refuse_marked(rows, marked, name, word)


def _columns(rows: Rows, additive: list[str]) -> list[Floats]:
    """The size comes last: the trials, the exposure, or the largest count."""
    columns = [rows.numbers[name].values for name in additive]
    if not rows.reading.size_column:
        columns.sort(key=np.nansum)
    return columns


def _counts(rows: Rows, additive: list[str]) -> Floats:
    return np.array(_columns(rows, additive))


def _are_counts(counts: Floats) -> bool:
    """Other values are refused later, with a better message."""
    return bool(counts.size and 0 <= counts.min() <= counts.max() < 2**53)


def _groups(rows: Rows) -> Ints:
    """A number for each row's group. Rows with no label make a group too."""
    *outer, inner = (rows.texts[name] for name in rows.reading.group)
    codes = np.add(inner.codes, 1, dtype=np.int64)
    for parent in outer:
        pairs = codes + parent.codes.astype(np.int64) * (len(inner.texts) + 1)
        codes = by_first_appearance(pairs)[1].astype(np.int64)
    return codes


def _nearly_summing(rows: Rows, everything: Rows, additive: list[str]) -> Bools:
    """The rows of a group that is the sum of all the others, but for what the file withholds."""
    none = np.zeros(len(rows), dtype=bool)
    group = _groups(everything)
    size = np.bincount(group, np.nan_to_num(_columns(everything, additive)[-1], posinf=0))
    rest = size.sum() - size.max()
    if np.count_nonzero(size) < 4 or not 0.9 * rest <= size.max() <= 3 * rest:
        return none
    counts = _counts(everything, additive)
    gaps = ~np.isfinite(counts)
    counts[gaps] = 0
    by_group = sum_by(group, counts.T, int(group.max()) + 1).T
    top = int(by_group[-1].argmax())
    total, parts = by_group[:, top], np.delete(by_group, top, axis=1)
    if not _are_counts(counts):
        return none
    own = group == top
    columns = [(rows.texts[name], everything.texts[name]) for name in rows.reading.group]
    codes = [int(labels.codes[own.argmax()]) for _, labels in columns]
    if min(codes) < 0:  # a row with no label has been left out already
        return none
    chance = sums.chance_of_total(total, parts, gaps[:, ~own].sum(axis=1, dtype=float))
    chance *= _weight_of_place(own, counts[-1], parts.shape[1])
    wide = _WIDE.fullmatch(folded(columns[-1][0].texts[codes[-1]]))
    if not wide and chance > sums.CHANCE:
        return none
    same = [labels.codes == code for (labels, _), code in zip(columns, codes, strict=True)]
    return np.asarray(np.logical_and.reduce(same))


def _weight_of_place(own: Bools, sizes: Floats, others: int) -> float:
    """Totals stand first or last. An honest group does so by luck, or in a table sorted by size."""
    if not (own[0] or own[-1]):
        return 20.0  # one in the middle needs that much stronger a match
    steps = np.diff(sizes[sizes > 0])
    return 1.0 if (steps >= 0).all() or (steps <= 0).all() else 2 / (others + 1)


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
    if totals.all():
        raise UserError(f"{rows.place.file}, column {name!r}: every row is a total. Check `group`.")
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
    if _TOTAL_IF_LAST.fullmatch(folded(labels.texts[last])):
        totals[last] |= (labels.codes == last).sum() == 1
    return totals[labels.codes] & (len(used) > 1)


def _summing(rows: Rows, additive: list[str], counted_rows: bool) -> Bools:
    """A row, alone in its group, that equals the sum of the rest in every additive column."""
    codes = rows.texts[rows.reading.group[-1]].codes
    found = np.zeros(len(codes), dtype=bool)
    columns = [rows.numbers[name].values for name in additive]
    if not columns or not all(0 <= values.min() <= values.max() < np.inf for values in columns):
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
