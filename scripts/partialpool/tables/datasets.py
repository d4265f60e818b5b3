"""From an analysis's file to the data of each of its fits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config.analysis import COUNT_MEASURES, Reading
from partialpool.config.limits import MAX_BY_VALUES
from partialpool.dataset import Dataset
from partialpool.errors import UserError
from partialpool.tables import design, outcomes
from partialpool.tables.files import read_table
from partialpool.tables.grouping import arm_warning, group_rows, require_several_groups
from partialpool.tables.numbers import looks_banded, looks_numeric, missing_words
from partialpool.tables.parsing import parse_rows
from partialpool.tables.rows import Rows
from partialpool.tables.table import Wanted, counted, folded, some
from partialpool.tables.totals import settle_totals
from partialpool.tables.two_arms import study_effects


def read_datasets(reading: dict[str, Any]) -> dict[str | None, Dataset | UserError]:
    """The data of each `by` value, or of None. Only a fault of the whole file is raised."""
    keys = Reading.model_validate(reading)
    rows = _read_rows(keys)
    if keys.by is None:
        return {None: _dataset_or_error(rows)}
    rows = rows.complete([keys.by])
    by = rows.labels(keys.by)
    if len(by.texts) > MAX_BY_VALUES:
        raise UserError(
            f"{rows.place.file}, column {keys.by!r}: it has {len(by.texts):,} values, and the "
            f"limit for `by` is {MAX_BY_VALUES:,}. Split the file."
        )
    parts = np.split(np.argsort(by.codes, kind="stable"), np.cumsum(np.bincount(by.codes))[:-1])
    return {
        value: _dataset_or_error(rows.take(part))
        for value, part in zip(by.texts, parts, strict=True)
    }


def _named(*names: str | None) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))


def _label_columns(keys: Reading) -> list[str]:
    return _named(*keys.group, keys.by, keys.arm.column if keys.arm else None)


def _count_columns(keys: Reading) -> list[str]:
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    of_arms = (name for arm in arms for name in (arm.events, arm.trials, arm.n))
    counted_outcome = keys.outcome if keys.measure in COUNT_MEASURES else None
    return _named(keys.successes, keys.events, counted_outcome, keys.trials, keys.n, *of_arms)


def _number_columns(keys: Reading) -> list[str]:
    """The numeric columns that a row cannot do without, covariates aside."""
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    return _named(
        *_count_columns(keys),
        *(keys.outcome, keys.exposure, keys.se, keys.variance, keys.expected, keys.sd),
        *(name for arm in arms for name in (arm.mean, arm.sd)),
        *keys.varying,
    )


def _needed(keys: Reading) -> list[str]:
    return _named(*_label_columns(keys), *_number_columns(keys), *keys.covariates)


def _read_rows(keys: Reading) -> Rows:
    wanted = Wanted(tuple(_named(*_needed(keys), *keys.check_trend)))
    table = read_table(Path(str(keys.data)), wanted, keys)

    def is_text(name: str) -> bool:
        return not looks_numeric(table.cells[name], missing_words(keys))

    categories = [*keys.categorical, *keys.reference]
    categories += [
        name for name in keys.covariates if is_text(name) or looks_banded(table.cells[name])
    ]
    counts, binary = _count_columns(keys), None
    if keys.response in counts and not keys.trials:
        binary = keys.response
        if keys.model == "poisson" and keys.success_value is None and not is_text(str(binary)):
            binary = None
    numeric = [name for name in keys.covariates if name not in categories]
    numeric = _named(*_number_columns(keys), *numeric, *keys.check_trend)
    return parse_rows(table, keys, _label_columns(keys), categories, numeric, counts, binary)


def _dataset_or_error(rows: Rows) -> Dataset | UserError:
    try:
        return _dataset(rows)
    except UserError as error:
        return UserError(str(error))  # without the traceback, which holds on to the rows


def _usable(rows: Rows) -> Rows:
    keys = rows.reading
    before, rows = rows.texts[keys.group[-1]], rows.complete(_needed(keys))
    after = rows.texts[keys.group[-1]]
    if after is not before:
        kept = set(map(folded, after.in_use()))
        if lost := [text for text in before.in_use() if folded(text) not in kept]:
            rows = rows.noting(f"That leaves no rows, and so no estimate, for {some(lost)}.")
    counts = _named(*_count_columns(keys), keys.exposure)
    return settle_totals(rows, counts or _named(keys.outcome, keys.se, keys.variance), bool(counts))


def _dataset(rows: Rows) -> Dataset:
    keys, rows = rows.reading, _usable(rows)
    se: Floats | None
    if keys.measure:
        rows, outcome, se = study_effects(rows)
        size = np.ones(len(outcome))
    else:
        outcome, size = outcomes.outcome_and_size(rows)
        se = outcomes.standard_errors(rows)
    grouping = group_rows(rows)
    data = Dataset(
        labels=grouping.labels,
        group=grouping.group,
        outcome=outcome,
        size=size,
        se=se,
        offset=outcomes.offsets(rows),
        parent_labels=grouping.parent_labels,
        parent=grouping.parent,
        notes=rows.notes + arm_warning(grouping, keys.group),
    )
    require_several_groups(data, rows)

    varying = [design.numeric_predictor(rows, name, size) for name in keys.varying]
    covariates, coding = design.covariates(rows, size)
    design.require_full_rank([*varying, *covariates], size, rows.place.file)
    data = replace(
        data,
        varying=varying[0] if varying else None,
        covariates=covariates,
        traits={name: rows.means(name, data.group) for name in keys.check_trend},
        notes=data.notes + coding + _group_notes(data, keys),
    )
    return _summed(data) if keys.model in ("binomial", "poisson") and not covariates else data


def _summed(data: Dataset) -> Dataset:
    count = data.group_count
    if data.row_count == count:
        return data
    repeated = counted(int((np.bincount(data.group) > 1).sum()), "group")
    return replace(
        data,
        group=np.arange(count),
        outcome=sum_by(data.group, data.outcome, count),
        size=sum_by(data.group, data.size, count),
        notes=(
            *data.notes,
            f"Summed {data.row_count:,} rows into {count:,} groups; {repeated} had several rows.",
        ),
    )


def _group_notes(data: Dataset, keys: Reading) -> tuple[str, ...]:
    def describe(groups: Ints) -> str:
        names = some([data.labels[group] for group in groups[:6]])
        return f"{counted(len(groups), 'group')} ({names})"

    notes = []
    if data.se is not None and len(repeated := np.flatnonzero(np.bincount(data.group) > 1)):
        notes.append(
            f"In {describe(repeated)}, several rows are taken as independent estimates of one "
            "effect. If they are separate studies, give each its own label."
        )
    if len(empty := np.flatnonzero(np.bincount(data.group, data.size) == 0)):
        notes.append(
            f"{keys.size_column} is 0 for {describe(empty)}, so the estimate there is the "
            "population's."
        )
    return tuple(notes)
