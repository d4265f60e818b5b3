"""The file of cases to predict for, coded as the fitted data were."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.config.analysis import Reading
from partialpool.data import outcomes
from partialpool.data.case_rows import (
    case_keys,
    case_sizes,
    category_places,
    is_blank,
    own_labels,
    positions_among,
    read_rows,
)
from partialpool.data.files import Source
from partialpool.data.formula_cases import read_formula_cases
from partialpool.data.grouping import nest
from partialpool.data.rows import Rows
from partialpool.model.design import Cases, Design, Predictor


def read_cases(
    source: Source, reading: dict[str, Any], data: Design, by_values: Sequence[str] = ()
) -> Cases:
    """A file with `by` columns gives only the cases of `by_values`, which may be none."""
    given = Reading.model_validate(reading)
    if data.coding:
        return read_formula_cases(source, given, data, by_values)
    keys = case_keys(given, data)
    numeric = [each.column for each in data.predictors if each.level is None]
    categories = [each.column for each in data.predictors if each.level is not None]
    rows = read_rows(source, keys, data, by_values, numeric, categories)

    inner = own_labels(rows, keys.group[-1], data.labels)
    outer = None if data.parent is None else own_labels(rows, keys.group[0], data.parent_labels)
    grouping = nest(inner, outer)
    distinct = list(dict.fromkeys(data.labels))
    known = positions_among(rows, keys.group[-1], grouping.labels, distinct)
    known_parent = None
    if data.parent is not None and grouping.parent is not None:
        known_parent = positions_among(
            rows, keys.group[0], grouping.parent_labels, data.parent_labels
        )
        numbers = {pair: at for at, pair in enumerate(zip(data.parent, data.labels, strict=True))}
        pairs = zip(known_parent[grouping.parent], known, strict=True)
        found = [
            numbers.get((parent, distinct[own]), -1) if own >= 0 else -1 for parent, own in pairs
        ]
        if keys.group[-1] in rows.texts:
            orphans = ~rows.missing(keys.group[-1]) & (known[grouping.group] >= 0)
            orphans &= is_blank(rows, keys.group[0])
            rows.refuse(orphans, keys.group[-1], f"needs its {keys.group[0]!r} too.")
        known = np.array(found, dtype=np.int64)

    size, se, notes = case_sizes(rows, data)
    slopes = [replace(each, values=rows.values(each.column)) for each in data.factors[-1].slopes]
    cases = Design(
        grouping.factors(slopes),
        outcome=np.full(len(size), np.nan),
        size=size,
        se=se,
        offset=outcomes.offsets(rows),
        covariates=tuple(_coded(rows, covariate, data) for covariate in data.covariates),
        notes=rows.notes + notes,
    )
    return Cases(cases, (known,) if known_parent is None else (known_parent, known))


def _coded(rows: Rows, covariate: Predictor, data: Design) -> Predictor:
    name = covariate.column
    if covariate.level is None:
        return replace(covariate, values=rows.values(name))
    levels = [str(covariate.reference)]
    levels += [str(other.level) for other in data.covariates if other.column == name]
    is_marked = category_places(rows, name, levels) == levels.index(covariate.level)
    return replace(covariate, values=is_marked.astype(float))
