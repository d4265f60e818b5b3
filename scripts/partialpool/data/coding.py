"""From parsed rows to the numbers that a model is fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config.analysis import Reading
from partialpool.data import outcomes, predictors
from partialpool.data.grouping import Grouping, arm_warning, group_rows, require_several_groups
from partialpool.data.labels import find_label
from partialpool.data.rows import Rows
from partialpool.data.table import counted, some
from partialpool.data.two_arms import study_effects
from partialpool.model.design import Design, ParsedTable


def code_rows(rows: Rows) -> Design:
    """`rows` have every value that the model needs."""
    keys, table = rows.reading, _parsed_table(rows)
    se: Floats | None
    if keys.compares_arms:
        rows, outcome, se = study_effects(rows)
        size = np.ones(len(outcome))
    else:
        outcome, size = outcomes.outcome_and_size(rows)
        se = outcomes.standard_errors(rows)
    grouping = group_rows(rows)
    data = Design(
        grouping.factors(),
        outcome=outcome,
        size=size,
        se=se,
        offset=outcomes.offsets(rows),
        table=table,
        notes=rows.notes + arm_warning(grouping, keys.group),
    )
    require_several_groups(data, rows)

    varying = [predictors.numeric_predictor(rows, name, size) for name in keys.varying]
    covariates, coding = predictors.covariates(rows, size)
    predictors.require_full_rank([*varying, *covariates], size, rows.place.file)
    data = replace(
        data,
        factors=grouping.factors(varying),
        covariates=covariates,
        traits={name: rows.means(name, data.group) for name in keys.check_trend},
        notes=data.notes + coding + _group_notes(data, keys),
    )
    return _summed(data) if keys.model in ("binomial", "poisson") and not covariates else data


def _parsed_table(rows: Rows) -> ParsedTable:
    columns: dict[str, Floats | pd.Categorical[str]] = {
        name: column.values for name, column in rows.numbers.items()
    }
    for name in rows.texts.keys() - set(rows.reading.by):
        labels = rows.labels(name)
        columns[name] = pd.Categorical.from_codes(labels.codes, pd.Index(labels.texts))
    keys = rows.reading.model_dump(mode="json")
    if arm := rows.reading.arm:  # as the file spells them, which YAML may have changed
        texts = rows.labels(arm.column).texts
        keys["arm"] |= {
            role: texts[
                find_label(label, texts, f"{rows.place.file}, column {arm.column!r}: `arm.{role}`")
            ]
            for role, label in (("control", arm.control), ("treated", arm.treated))
            if label is not None
        }
    return ParsedTable(columns, keys)


def _summed(data: Design) -> Design:
    count = data.group_count
    if data.row_count == count:
        return data
    repeated = counted(int((np.bincount(data.group) > 1).sum()), "group")
    return replace(
        data,
        factors=Grouping(data.labels, np.arange(count), data.parent_labels, data.parent).factors(),
        outcome=sum_by(data.group, data.outcome, count),
        size=sum_by(data.group, data.size, count),
        notes=(
            *data.notes,
            f"Summed {data.row_count:,} rows into {count:,} groups; {repeated} had several rows.",
        ),
    )


def _group_notes(data: Design, keys: Reading) -> tuple[str, ...]:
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
