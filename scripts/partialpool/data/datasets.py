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
from partialpool.data.formulas import computed_columns, with_computed, with_roles
from partialpool.data.labels import parse_labels
from partialpool.data.merged import count_once
from partialpool.data.numbers import looks_banded, looks_numeric, missing_words
from partialpool.data.parsing import parse_rows
from partialpool.data.reported import conversion_notes
from partialpool.data.rows import Rows
from partialpool.data.selection import select_rows
from partialpool.data.table import Wanted, folded, some
from partialpool.data.totals import settle_totals
from partialpool.errors import UserError
from partialpool.model.description import COUNT_MEASURES
from partialpool.model.design import Design


def read_datasets(
    reading: dict[str, Any], source: "Source | None" = None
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


def _named(*names: str | None) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))


def _label_columns(keys: Reading) -> list[str]:
    return _named(*keys.group, *keys.by, keys.arm.column if keys.arm else None)


def _count_columns(keys: Reading) -> list[str]:
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    of_arms = (name for arm in arms for name in (arm.events, arm.trials, arm.n))
    counted_outcome = keys.outcome if keys.arm and keys.measure in COUNT_MEASURES else None
    return _named(keys.successes, keys.events, counted_outcome, keys.trials, keys.n, *of_arms)


def _number_columns(keys: Reading) -> list[str]:
    """The numeric columns that a row cannot do without, covariates aside."""
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    return _named(
        *_count_columns(keys),
        *(keys.outcome, keys.exposure, keys.se, keys.variance, keys.expected, keys.sd),
        *(keys.ci_lower, keys.ci_upper),
        *(name for arm in arms for name in (arm.mean, arm.sd)),
        *keys.varying,
    )


def _needed(keys: Reading) -> list[str]:
    return _named(*_label_columns(keys), *_number_columns(keys), *keys.covariates)


def _additive(keys: Reading) -> list[str]:
    """The columns that add up over rows. A row per subject has none."""
    by_subject = not keys.trials and (keys.model != "poisson" or keys.success_value is not None)
    counts = _named(*_count_columns(keys), keys.exposure)
    return [name for name in counts if not (by_subject and name == keys.response)]


def _read_rows(keys: Reading, source: Source) -> Rows:
    computed = computed_columns(keys)

    def in_file(names: list[str]) -> list[str]:
        return _named(*(c for n in names for c in (computed[n].columns if n in computed else [n])))

    names = in_file([*_needed(keys), *keys.check_trend, *keys.where])
    may_be_summed = bool(_additive(keys)) and keys.total_row != "keep"
    wanted = Wanted(tuple(names), subtotal_marks=may_be_summed)
    table = select_rows(read_table(source, wanted, keys, keys.data or "the data"), keys)
    unnamed = [name for name in table.cells if name not in names]
    marks = {name: parse_labels(table.cells.pop(name)) for name in unnamed}

    def is_text(name: str) -> bool:
        numeric = looks_numeric(table.cells[name], missing_words(keys, name))
        return not (numeric or times.kind_of(table, name, keys))

    categories = [*keys.categorical, *keys.reference]
    categories += [
        name for name in keys.covariates if is_text(name) or looks_banded(table.cells[name])
    ]
    counts, binary = _count_columns(keys), None
    if keys.response in counts and not keys.trials and keys.response not in computed:
        binary = keys.response
        if keys.model == "poisson" and keys.success_value is None and not is_text(str(binary)):
            binary = None
    numeric = [name for name in keys.covariates if name not in categories]
    numeric = in_file([*_number_columns(keys), *numeric, *keys.check_trend])
    if keys.formula:
        formula, listed = keys.parsed_formula, [str(keys.outcome)] * bool(keys.categories)
        bare = {node.value for node in formula.variables if node.kind == "column"}
        only_labels = [name for name in formula.categories if name not in bare] + listed
        numeric = _named(*(n for n in numeric if n not in only_labels), *formula.in_arithmetic)
        categories += [*formula.categories, *listed]
        if (
            keys.family == "ordinal"
            and not listed
            and keys.outcome in names
            and is_text(str(keys.outcome))
        ):
            raise UserError(
                f"{table.place.file}, column {keys.outcome!r}: it holds words, so list them from "
                "the lowest to the highest as `categories`."
            )
    labels = _label_columns(keys)
    rows = with_computed(
        parse_rows(table, keys, labels, categories, numeric, in_file(counts), binary)
    )
    means = (arm.mean for arm in (keys.treated, keys.control) if arm)
    rows = count_once(rows, table.merges, _additive(keys), _named(keys.response, *means))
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
    everything, rows = rows, rows.complete(_needed(keys))
    if rows is not everything:
        before, after = (each.texts[keys.group[-1]].in_use() for each in (everything, rows))
        kept = set(map(folded, after))
        if lost := [text for text in before if folded(text) not in kept]:
            rows = rows.noting(f"That leaves no rows, and so no estimate, for {some(lost)}.")
    rows = settle_totals(rows, everything, _additive(keys))
    refuse_codes(
        rows, [name for name in rows.numbers if not times.kind_noted(name, keys, rows.notes)]
    )
    return rows
