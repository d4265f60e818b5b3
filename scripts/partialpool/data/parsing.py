"""From a table's cells to rows of labels and numbers."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partialpool.config.analysis import Reading
from partialpool.data import times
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
    kinds = {
        name: kind
        for name in numeric
        if name not in counts and (kind := times.kind_of(table, name, reading, months_too=True))
    }
    marks = decimal_marks(table, [name for name in numeric if name not in kinds], counts, reading)
    rows = Rows(reading, table.place, {}, {}, notes=table.notes)
    for name in list(table.cells):
        if name in labels or name in categories:
            # A group may be called NA, but a category may not.
            missing = missing_words(reading, name, False) if name in categories else set()
            rows.texts[name] = parse_labels(table.cells[name], missing)
            _require_whole_labels(rows, name, table.cells[name].type)
        if name == binary:
            rows.numbers[name] = parse_binary(table, name, reading)
        elif name in kinds:
            rows.numbers[name] = times.parse_times(table, name, kinds[name], reading)
            rows = rows.noting(times.describe(name, kinds[name], reading))
        elif name in numeric:
            rows.numbers[name] = parse_numbers(table, name, marks[name], reading)
        del table.cells[name]
        pa.default_memory_pool().release_unused()
    if table.code_page:
        rows = rows.noting(_code_page_note(rows, table.code_page))
    return rows if table.blank is None else rows.without(table.blank)


def _require_whole_labels(rows: Rows, name: str, stored_as: pa.DataType) -> None:
    """Refuse labels that have lost what told them apart before they reached the file."""
    labels = rows.texts[name]
    texts = pa.array(labels.texts, pa.string())
    rounded = pc.match_substring_regex(texts, r"^\d(\.\d+)?[eE]\+[1-9]\d$")
    if pa.types.is_floating(stored_as):
        exact_below = 2.0 ** (24 if stored_as == pa.float32() else 53)
        rounded = pc.greater_equal(pc.abs(texts.cast(pa.float64())), exact_below)
    ditto = pc.match_substring_regex(texts, "^([\"”„〃]|'')$")
    for faulty, fault in (
        (
            rounded,
            "is a long id that was stored as a floating-point number, which drops its last digits "
            "and can merge groups. Export the column again, as text.",
        ),
        (ditto, "is a ditto mark. Write the label out."),
    ):
        if faulty.true_count:
            codes = np.flatnonzero(faulty.to_numpy(zero_copy_only=False))
            rows.refuse(np.isin(labels.codes, codes), name, fault)


def _code_page_note(rows: Rows, code_page: str) -> str:
    labels = (text for column in rows.texts.values() for text in column.texts)
    if example := next((text for text in labels if not text.isascii()), None):
        return (
            f"The file was read as {code_page}, which gives the label {example[:60]!r}. "
            "If that is misspelt, set `encoding`."
        )
    return f"The file was read as {code_page}. No label depends on that."
