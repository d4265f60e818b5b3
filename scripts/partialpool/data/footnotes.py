"""Notes below a table, which would otherwise pass for its last rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from partialpool.data.table import HEADER_SEARCH, Table, trimmed

_HEADING = re.compile(
    r"((data )?sources?|(foot)?notes?( \d+)?|n\.?b\.?|quellen?|fuentes?|fonte|notas?|bron) ?:",
    re.IGNORECASE,
)
_MARK = re.compile(r"[*†‡§©#¹²³]|[\[(]\w[\])] ")


def without_footnotes(table: Table, columns: Sequence[pa.ChunkedArray]) -> Table:
    """`columns` are those of the table that were read, from left to right."""
    count = len(columns[0])
    if len(columns) < 2 or count < 2:
        return table
    top = max(1, count - HEADER_SEARCH)
    tail = list(zip(*(column[top - 1 :].to_pylist() for column in columns), strict=True))
    # In a sentence a space follows each comma. That tells nothing if the table has one too.
    tight = not _spaced([column[0].as_py() for column in columns])
    end = count
    for row in range(count - 1, top - 1, -1):
        (text, *rest), above = tail[row - top + 1], tail[row - top]
        text, alone = trimmed(text), not any(map(trimmed, rest))
        split_sentence = tight and not alone and _spaced([text, *rest])
        if not (alone or split_sentence or _HEADING.match(text)):
            break
        set_apart = not any(map(trimmed, above)) and len(text.split()) >= 3
        marked = _MARK.match(text) and len(text.split()) >= 2
        if _HEADING.match(text) or marked or set_apart:
            end = row
    if end == count:
        return table
    note = f"Left out the notes below the table, from {table.place.word} {table.place.number(end)}."
    table = table.take(np.arange(end))
    table.notes += (note,)
    return table


def _spaced(cells: Sequence[str]) -> bool:
    return all(cell.startswith(" ") for cell in cells[1:] if cell)
