"""The file of cases to predict for, coded as the fitted data were."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.config.analysis import Reading
from partialpool.data import outcomes, times
from partialpool.data.files import Source, read_table
from partialpool.data.grouping import nest
from partialpool.data.labels import Labels, by_first_appearance, parse_labels
from partialpool.data.numbers import missing_words
from partialpool.data.parsing import parse_rows
from partialpool.data.rows import Rows, case_clash
from partialpool.data.table import Table, Wanted, canonical, folded, some
from partialpool.errors import UserError
from partialpool.model.design import Cases, Design, Predictor


def read_cases(
    source: Source, reading: dict[str, Any], data: Design, by_values: Sequence[str] = ()
) -> Cases:
    """A file with `by` columns gives only the cases of `by_values`, which may be none."""
    rows = _read_rows(source, _case_keys(reading, data), data)
    keys = rows.reading
    rows = replace(rows, notes=tuple(note for note in rows.notes if note not in data.notes))
    for name, value in zip(keys.by, by_values, strict=False):
        if name in rows.texts:
            rows.refuse(rows.missing(name), name, "is empty. Say which fit the case is for.")
            by = rows.labels(name)
            rows = rows.without(_positions(rows, name, by.texts, [value])[by.codes] < 0)

    inner = _own_labels(rows, keys.group[-1], data.labels)
    outer = None if data.parent is None else _own_labels(rows, keys.group[0], data.parent_labels)
    grouping = nest(inner, outer)
    distinct = list(dict.fromkeys(data.labels))
    known = _positions(rows, keys.group[-1], grouping.labels, distinct)
    known_parent = None
    if data.parent is not None and grouping.parent is not None:
        known_parent = _positions(rows, keys.group[0], grouping.parent_labels, data.parent_labels)
        numbers = {pair: at for at, pair in enumerate(zip(data.parent, data.labels, strict=True))}
        pairs = zip(known_parent[grouping.parent], known, strict=True)
        found = [
            numbers.get((parent, distinct[own]), -1) if own >= 0 else -1 for parent, own in pairs
        ]
        if keys.group[-1] in rows.texts:
            orphans = ~rows.missing(keys.group[-1]) & (known[grouping.group] >= 0)
            orphans &= rows.missing(keys.group[0]) if keys.group[0] in rows.texts else True
            rows.refuse(orphans, keys.group[-1], f"needs its {keys.group[0]!r} too.")
        known = np.array(found, dtype=np.int64)

    size, se, notes = _sizes(rows, data)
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


def _case_keys(reading: dict[str, Any], data: Design) -> Reading:
    """The data's keys, less those about its layout, with names for columns that it lacks."""
    keys = Reading.model_validate(reading)
    update: dict[str, str | None] = {"sheet": None, "header_row": None, "delimiter": None}
    if data.se is not None:
        update |= {"trials": None, "se": None if keys.variance else keys.se or "se"}
    elif keys.model == "poisson":
        update["exposure"] = keys.exposure or "exposure"
    elif keys.model in ("binomial", "logistic"):
        update["trials"] = keys.trials or "trials"
    return keys.model_copy(update=update)


def _read_rows(source: Source, keys: Reading, data: Design) -> Rows:
    predictors = data.predictors
    required = [*(predictor.column for predictor in predictors), *filter(None, [keys.expected])]
    labels = [*keys.group, *keys.by]
    sizes = list(filter(None, [keys.size_column, keys.se, keys.variance]))
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    results = list(filter(None, [keys.response, *(arm.events or arm.mean for arm in arms)]))
    wanted = Wanted(tuple(dict.fromkeys(required)), (*labels, *sizes, *results))
    categories = {predictor.column for predictor in predictors if predictor.level is not None}
    numeric = [name for name in (*wanted.required, *sizes) if name not in categories]
    counts = [keys.trials] if keys.trials else []
    table = read_table(source, wanted, keys, "the cases")
    for name in results:
        missing = missing_words(keys, name)
        if name in table.cells and parse_labels(table.cells[name], missing).texts:
            table.notes += (
                f"The cases to predict for have values of {name}, which are not used. New results "
                "belong in the data, where they update the estimates.",
            )
    for name in numeric:
        if name in table.cells:
            _require_same_kind(table, name, keys, data)
    rows = parse_rows(table, keys, labels, categories, numeric, counts)
    if not len(rows):
        raise UserError(f"{rows.place.file}: there are no cases below the header.")
    for name in wanted.required:
        if (gaps := rows.missing(name)).any():
            raise rows.error(int(gaps.argmax()), name, "a prediction needs a value here.")
    return rows


def _require_same_kind(table: Table, name: str, keys: Reading, data: Design) -> None:
    """The year 2025 must not pass for a count of days, nor a date for a year."""
    fitted = times.kind_noted(name, keys, data.notes)
    filled = parse_labels(table.cells[name][:1000], missing_words(keys, name)).texts
    if filled and times.kind_of(table, name, keys, months_too=True) != fitted:
        raise UserError(
            f"{table.place.file}, column {name!r}: the fitted data have {fitted or 'number'}s "
            "here, so the cases need them too."
        )


def _own_labels(rows: Rows, name: str, taken: Sequence[str]) -> Labels:
    """The cases' labels. Each case without one is a new group of its own."""
    labels = (
        rows.labels(name) if name in rows.texts else Labels([], np.full(len(rows), -1, np.int32))
    )
    stem = f"new {name}"
    used = [folded(text) for text in (*taken, *labels.texts)]
    while any(text.startswith(folded(stem)) for text in used):
        stem = f"new {stem}"
    blank = labels.missing
    texts = [*labels.texts, *(f"{stem} {number + 1}" for number in range(blank.sum()))]
    order, codes = by_first_appearance(
        np.where(blank, len(labels.texts) + np.cumsum(blank) - 1, labels.codes)
    )
    return Labels([texts[at] for at in order], codes)


def _positions(rows: Rows, name: str, texts: Sequence[str], known: Sequence[str]) -> Ints:
    """Where each text is among the known labels, or -1."""
    exact = {canonical(label): at for at, label in enumerate(known)}
    loose = {folded(label): at for at, label in enumerate(known)}
    positions = np.array([exact.get(canonical(text), -1) for text in texts], dtype=np.int64)
    for at in (
        np.flatnonzero(positions < 0).tolist() if rows.reading.label_case != "distinct" else ()
    ):
        positions[at] = loose.get(folded(texts[at]), -1)
        if positions[at] >= 0 and rows.reading.label_case is None:
            where = f"{rows.place.file}, column {name!r}"
            raise case_clash(where, texts[at], known[positions[at]])
    return positions


def _coded(rows: Rows, covariate: Predictor, data: Design) -> Predictor:
    name = covariate.column
    if covariate.level is None:
        return replace(covariate, values=rows.values(name))
    levels = [str(covariate.reference)]
    levels += [str(other.level) for other in data.covariates if other.column == name]
    labels = rows.labels(name)
    level = _positions(rows, name, labels.texts, levels)[labels.codes]
    rows.refuse(level < 0, name, f"is not a category of the fitted data. Use {some(levels, 20)}.")
    return replace(covariate, values=(level == levels.index(covariate.level)).astype(float))


def _sizes(rows: Rows, data: Design) -> tuple[Floats, Floats | None, tuple[str, ...]]:
    """Sizes and standard errors. Where the file gives none, they are the data's median."""
    keys, ones = rows.reading, np.ones(len(rows))
    name = keys.size_column or keys.se or keys.variance
    if name is None:
        return ones, None, ()
    fitted = data.size[data.size > 0] if data.se is None else data.se
    typical = float(np.quantile(fitted, 0.5, method="lower"))  # an observed value, so whole
    given: Floats | None = np.full(len(rows), np.nan)
    if name in rows.numbers:
        if data.se is not None:
            given = outcomes.standard_errors(rows)
        else:
            given = rows.counts(name) if keys.trials else outcomes.exposures(rows, name)
    assert given is not None
    gaps = np.isnan(given)
    values = np.where(gaps, typical, given)
    what = name if data.se is None else "standard error"
    note = f"Cases with no {what} are given {typical:g}, the median of the data."
    notes = (note,) if gaps.any() else ()
    return (values, None, notes) if data.se is None else (ones, values, notes)
