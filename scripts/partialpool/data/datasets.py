"""From an analysis's file to the data of each of its fits."""

from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import distinct_rows
from partialpool.config.analysis import Reading
from partialpool.config.limits import MAX_BY_VALUES
from partialpool.data import times
from partialpool.data.codes import refuse_codes
from partialpool.data.coding import code_rows
from partialpool.data.files import Source, read_table
from partialpool.data.formulas import checked_computed, with_computed
from partialpool.data.labels import parse_labels
from partialpool.data.merged import count_once
from partialpool.data.parsing import parse_rows
from partialpool.data.reported import conversion_notes
from partialpool.data.roles import (
    additive_columns,
    computed_columns,
    in_file,
    needed_columns,
    outcome_columns,
    roles_in,
    wanted_columns,
    with_roles,
)
from partialpool.data.rows import Rows
from partialpool.data.selection import select_rows
from partialpool.data.table import Wanted, folded, some
from partialpool.data.totals import settle_totals
from partialpool.errors import UserError
from partialpool.model.design import Design


def read_datasets(
    reading: dict[str, Any], source: Source | None = None
) -> dict[tuple[str, ...], Design | UserError]:
    """The data of each fit, by its values of the `by` columns: () if there are none.

    `source` takes the place of the file that `data` names. Only a fault of the whole is raised.
    """
    given = Reading.model_validate(reading)
    keys, lead = with_roles(given), (given.lead or 0) if given.formula else -1
    rows = _read_rows(keys, str(keys.data) if source is None else source)
    if not keys.by:
        return {(): _dataset_or_error(rows, lead)}
    rows = replace(rows.complete(keys.by), incomplete=None)  # they belong to no fit
    columns = [rows.labels(name) for name in keys.by]
    first, fit = distinct_rows(*(column.codes.astype(np.int64) for column in columns))
    if len(first) > MAX_BY_VALUES:
        raise UserError(
            f"{rows.place.file}: {' and '.join(map(repr, keys.by))} would make {len(first):,} "
            f"fits, and the limit for `by` is {MAX_BY_VALUES:,}. Choose fewer with `where`."
        )
    parts = np.split(np.argsort(fit, kind="stable"), np.cumsum(np.bincount(fit))[:-1])
    return {
        tuple(by.texts[by.codes[row]] for by in columns): _dataset_or_error(rows.take(part), lead)
        for row, part in zip(first, parts, strict=True)
    }


def _read_rows(keys: Reading, source: Source) -> Rows:
    names, additive = wanted_columns(keys), in_file(keys, additive_columns(keys))
    wanted = Wanted(tuple(names), subtotal_marks=bool(additive) and keys.total_row != "keep")
    table = select_rows(read_table(source, wanted, keys, keys.data or "the data"), keys)
    unnamed = [name for name in table.cells if name not in names]
    marks = {name: parse_labels(table.cells.pop(name)) for name in unnamed}
    found = roles_in(table, keys)
    rows = parse_rows(
        table, keys, found.labels, found.categories, found.numeric, found.counts, found.binary
    )
    rows = count_once(rows, table.merges, additive, outcome_columns(keys))
    if rows.origin is not None:
        marks = {name: labels.take(rows.origin) for name, labels in marks.items()}
    return replace(rows, marks=marks, notes=rows.notes + conversion_notes(keys))


def _dataset_or_error(rows: Rows, lead: int) -> Design | UserError:
    try:
        return code_rows(_usable(rows), lead)
    except UserError as error:
        return error.detached()


def _usable(rows: Rows) -> Rows:
    keys = rows.reading
    everything, rows = rows, rows.complete(needed_columns(keys))
    if rows is everything:
        everything = rows = with_computed(rows)
    else:
        for name in keys.group if keys.formula else keys.group[-1:]:
            before, after = (each.texts[name].in_use() for each in (everything, rows))
            kept = set(map(folded, after))
            if lost := [text for text in before if folded(text) not in kept]:
                rows = rows.noting(f"That leaves no rows, and so no estimate, for {some(lost)}.")
        everything, rows = with_computed(everything), with_computed(rows)
    rows = settle_totals(rows, everything, additive_columns(keys))
    filed = [name for name in rows.numbers if name not in computed_columns(keys)]
    refuse_codes(rows, [name for name in filed if not times.kind_noted(name, keys, rows.notes)])
    return checked_computed(rows)
