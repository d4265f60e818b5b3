"""The rows of a file of cases: their labels, categories and sizes, in the fitted data's terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partialpool.arrays import Bools, Floats, Ints
from partialpool.config.analysis import Reading
from partialpool.data import outcomes, times
from partialpool.data.files import Source, read_table
from partialpool.data.labels import Labels, by_first_appearance, parse_labels
from partialpool.data.numbers import missing_words
from partialpool.data.parsing import parse_rows
from partialpool.data.rows import Rows, case_clash
from partialpool.data.table import Table, Wanted, canonical, folded, some
from partialpool.errors import UserError
from partialpool.model.design import Design


def case_keys(keys: Reading, data: Design) -> Reading:
    """The data's keys, less those about its layout, with names for columns that it lacks."""
    update: dict[str, str | None] = {"sheet": None, "header_row": None, "delimiter": None}
    if data.se is not None:
        update |= {"trials": None, "se": None if keys.variance else keys.se or "se"}
    elif keys.model == "poisson":
        update["exposure"] = keys.exposure or "exposure"
    elif keys.model in ("binomial", "logistic"):
        update["trials"] = keys.trials or "trials"
    return keys.model_copy(update=update)


def read_rows(
    source: Source,
    keys: Reading,
    data: Design,
    by_values: Sequence[str],
    numbers: Sequence[str],
    categories: Sequence[str],
) -> Rows:
    """The cases of one fit, each of which needs these `numbers` and `categories`."""
    numbers = [*numbers, *filter(None, [keys.expected])]
    labels = [*keys.group, *keys.by]
    sizes = list(filter(None, [keys.size_column, keys.se, keys.variance]))
    arms = [arm for arm in (keys.treated, keys.control) if arm]
    results = list(filter(None, [keys.response, *(arm.events or arm.mean for arm in arms)]))
    wanted = Wanted(tuple(dict.fromkeys([*numbers, *categories])), (*labels, *sizes, *results))
    numeric = [*numbers, *sizes]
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
    rows = replace(rows, notes=tuple(note for note in rows.notes if note not in data.notes))
    for name, value in zip(keys.by, by_values, strict=False):
        if name in rows.texts:
            rows.refuse(rows.missing(name), name, "is empty. Say which fit the case is for.")
            by = rows.labels(name)
            rows = rows.without(positions_among(rows, name, by.texts, [value])[by.codes] < 0)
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


def own_labels(rows: Rows, name: str, taken: Sequence[str]) -> Labels:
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


def positions_among(rows: Rows, name: str, texts: Sequence[str], known: Sequence[str]) -> Ints:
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
            raise case_clash(where, texts[at], known[int(positions[at])])
    return positions


def category_places(rows: Rows, name: str, levels: Sequence[str]) -> Ints:
    labels = rows.labels(name)
    places = positions_among(rows, name, labels.texts, levels)[labels.codes]
    rows.refuse(places < 0, name, f"is not a category of the fitted data. Use {some(levels, 20)}.")
    return places


def is_blank(rows: Rows, name: str) -> Bools:
    return rows.missing(name) if name in rows.texts else np.ones(len(rows), dtype=bool)


def case_sizes(rows: Rows, data: Design) -> tuple[Floats, Floats | None, tuple[str, ...]]:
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
