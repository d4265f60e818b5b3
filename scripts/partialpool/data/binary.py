"""Columns with one success or failure per row."""

import re

import numpy as np

from partialpool.config.analysis import Reading
from partialpool.data.labels import Labels, find_label, parse_labels
from partialpool.data.numbers import Numbers, missing_words
from partialpool.data.table import Table, folded
from partialpool.errors import UserError

_WORDS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n"), 0.0),
}


def parse_binary(table: Table, name: str, reading: Reading) -> Numbers:
    cells, where = table.cells[name], f"{table.place.file}, column {name!r}"
    labels = parse_labels(cells, missing_words(reading, name, reading.success_value is None))
    words = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded(text)) for text in labels.texts]
    if reading.success_value is None:
        meanings = _WORDS
        cure = (
            "is not 0/1, true/false or yes/no. For other pairs of values, name the success with "
            "`success_value`. For counts, name the column of `trials`."
        )
    else:
        meanings = _two_values(labels, words, reading, where)
        cure = (
            f"is a third value beside {reading.success_value!r} and the commonest other. "
            "Correct it, or list it in `missing_values`."
        )
    values = np.array([*(meanings.get(word, np.inf) for word in words), np.nan])[labels.codes]
    if reading.success_value is None and name in table.stored:  # 0 and 1 behind value labels
        codes = table.stored[name]
        values = np.where(np.isinf(values) & np.isin(codes, (0, 1)), codes, values)
    return Numbers(values, cells if np.isinf(values).any() else None, cure)


def _two_values(labels: Labels, words: list[str], reading: Reading, where: str) -> dict[str, float]:
    """The success, and the commonest other value as the failure."""
    tally: dict[str, int] = {}
    counts = np.bincount(labels.codes + 1, minlength=len(words) + 1)[1:]
    for word, count in zip(words, counts, strict=True):
        tally[word] = tally.get(word, 0) + int(count)
    assert reading.success_value is not None
    success = list(tally)[
        find_label(reading.success_value, list(tally), f"{where}: `success_value`")
    ]
    del tally[success]
    if not tally and labels.missing.any():
        raise UserError(
            f"{where}: every cell is {reading.success_value!r} or missing. If the others are "
            "failures, fill them in. If they are unknown, remove their rows."
        )
    return {success: 1.0, **({max(tally, key=tally.__getitem__): 0.0} if tally else {})}
