"""From a table's cells to rows of labels and numbers."""

from collections.abc import Collection

import pyarrow as pa

from partialpool.config.analysis import Reading
from partialpool.data.binary import parse_binary
from partialpool.data.labels import parse_labels
from partialpool.data.numbers import decimal_marks, missing_words, parse_numbers
from partialpool.data.rows import Rows
from partialpool.data.table import Table


def parse_rows(
    table: Table,
    reading: Reading,
    labels: Collection[str],
    categories: Collection[str],
    numeric: Collection[str],
    counts: Collection[str],
    binary: str | None = None,
) -> Rows:
    """Parse each column by its role. This empties `table`, to free each column's text early."""
    numeric = [name for name in numeric if name in table.cells and name != binary]
    marks = decimal_marks(table, numeric, counts, reading)
    rows = Rows(reading, table.place, {}, {}, notes=table.notes)
    for name in list(table.cells):
        if name in labels or name in categories:
            # A group may be called NA.
            missing = () if name in labels else missing_words(reading, among_numbers=False)
            rows.texts[name] = parse_labels(table.cells[name], missing)
        if name == binary:
            where = f"{table.place.file}, column {name!r}"
            rows.numbers[name] = parse_binary(table.cells[name], reading, where)
        elif name in numeric:
            rows.numbers[name] = parse_numbers(table, name, marks[name], reading)
        del table.cells[name]
        pa.default_memory_pool().release_unused()
    return rows if table.blank is None else rows.without(table.blank)
