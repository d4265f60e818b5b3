"""The rows that `where` asks for."""

import numpy as np

from partialpool.arrays import Bools
from partialpool.config.analysis import Reading
from partialpool.config.values import Label
from partialpool.data.labels import Labels, find_label, parse_labels
from partialpool.data.rows import case_clash
from partialpool.data.table import Table, folded, some
from partialpool.errors import UserError


def select_rows(table: Table, reading: Reading) -> Table:
    """This comes before parsing, so that nothing in the other rows affects how these are read."""
    if not reading.where:
        return table
    kept = ~table.blank_rows()
    before = int(kept.sum())
    for name, values in reading.where.items():
        labels = parse_labels(table.cells[name])
        place = f"{table.place.file}, column {name!r}"
        kept &= np.logical_or.reduce([_holding(labels, v, reading, place) for v in values])
    conditions = " and ".join(
        f"{name} is {some([str(value) or 'empty' for value in values], 20, ' or ')}"
        for name, values in reading.where.items()
    )
    if not kept.any():
        raise UserError(f"{table.place.file}: in no row {conditions}. Check `where`.")
    table = table.take(np.flatnonzero(kept))
    table.notes += (f"Kept the {kept.sum():,} of {before:,} rows where {conditions}.",)
    return table


def _holding(labels: Labels, value: Label, reading: Reading, place: str) -> Bools:
    if value == "":
        return labels.missing
    found = find_label(value, labels.texts, f"{place}: `where`")
    alike = [found]
    if reading.label_case != "distinct":
        key = folded(labels.texts[found])
        alike = [at for at, text in enumerate(labels.texts) if folded(text) == key]
    if len(alike) > 1 and reading.label_case is None:
        raise case_clash(place, labels.texts[alike[0]], labels.texts[alike[1]])
    return np.isin(labels.codes, alike)
