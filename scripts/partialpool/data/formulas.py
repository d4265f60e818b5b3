"""A formula's side of reading: the columns that it computes, its factors, and its design."""

from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats
from partialpool.config.limits import MAX_CATEGORIES, MAX_EFFECTS
from partialpool.data.grouping import require_group_limit
from partialpool.data.labels import by_first_appearance, find_label, labels_matching
from partialpool.data.numbers import Numbers
from partialpool.data.predictors import category_levels
from partialpool.data.roles import computed_columns
from partialpool.data.rows import Rows
from partialpool.data.table import some
from partialpool.errors import UserError
from partialpool.model.coding import category_key, learn_coding
from partialpool.model.design import Design, Factor
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Formula
from partialpool.model.formula.values import evaluate
from partialpool.model.identification import without_aliases

_NO_NUMBER = "is not a finite number. Check the values that the formula computes it from."


def with_computed(rows: Rows) -> Rows:
    """With the columns that the formula computes. Like a parsed column, each is NaN where a cell is
    missing, and infinite where it has no value."""
    numbers = dict(rows.numbers)
    for name, node in computed_columns(rows.reading).items():
        cells = np.array([numbers[column].values for column in node.columns])
        values = np.where(np.isnan(cells).any(axis=0), np.nan, np.inf)
        if (known := np.isfinite(cells).all(axis=0)).any():
            found = evaluate(node, dict(zip(node.columns, cells[:, known], strict=True)), {})
            values[known] = np.where(np.isfinite(found), found, np.inf)
        numbers[name] = Numbers(values, cure=_NO_NUMBER)
    return replace(rows, numbers=numbers) if len(numbers) > len(rows.numbers) else rows


def checked_computed(rows: Rows) -> Rows:
    """With those columns made afresh, since scale() depends on which rows are kept."""
    computed = computed_columns(rows.reading)
    for node in computed.values():
        _require_value(rows, node, {column: rows.values(column) for column in node.columns}, {})
    if rows.reading.formula and (failures := rows.reading.parsed_formula.failures):
        values = evaluate(failures, {name: rows.values(name) for name in failures.columns}, {})
        fault = f"does not leave a count of failures in {failures.written()}. Correct it."
        rows.refuse(
            (values < 0) | (np.abs(values - values.round()) > 1e-6), failures.columns[0], fault
        )
    filed = {name: column for name, column in rows.numbers.items() if name not in computed}
    return with_computed(replace(rows, numbers=filed)) if computed else rows


def ordinal_outcome(rows: Rows) -> tuple[Floats, tuple[str, ...]]:
    """Each row's position among the categories, and their names."""
    name = str(rows.reading.outcome)
    if rows.reading.categories:
        return _among_listed(rows, name)
    numbers, positions = np.unique(rows.values(name), return_inverse=True)
    if not 2 <= len(numbers) <= MAX_CATEGORIES:
        raise UserError(
            f"{rows.place.file}, column {name!r}: an ordinal outcome needs from 2 to "
            f"{MAX_CATEGORIES} different values, and this has {len(numbers):,}."
        )
    return positions.astype(np.float64), tuple(f"{number:.12g}" for number in numbers)


def _among_listed(rows: Rows, name: str) -> tuple[Floats, tuple[str, ...]]:
    """The categories are named as the file spells them, which YAML may have changed."""
    labels, listed = rows.labels(name), rows.reading.categories
    places, names = np.full(len(labels.texts), np.nan), list(map(str, listed))
    for place, category in enumerate(listed):
        key = f"{rows.place.file}, column {name!r}: `categories`"
        for code in labels_matching(category, labels.texts):
            if not np.isnan(places[code]):
                raise UserError(f"{key} lists {category!r} twice, in two spellings.")
            places[code], names[place] = (
                place,
                labels.texts[find_label(category, labels.texts, key)],
            )
    found = places[labels.codes]
    rows.refuse(np.isnan(found), name, f"is not among the `categories`: {some(names, 20)}.")
    return found, tuple(names)


def factor_of(rows: Rows, columns: tuple[str, ...]) -> Factor:
    """Its labels join those of its columns with colons, as lme4's do."""
    first, *others = (rows.labels(column) for column in columns)
    labels, index = list(first.texts), first.codes.astype(np.int64)
    for own in others:
        pairs, codes = by_first_appearance(index * len(own.texts) + own.codes)
        parts = zip(*np.divmod(pairs, len(own.texts)), strict=True)
        labels, index = [f"{labels[a]}:{own.texts[b]}" for a, b in parts], codes.astype(np.int64)
    return Factor(tuple(labels), index)


def _factors(rows: Rows, formula: Formula, size: Floats) -> tuple[Factor, ...]:
    factors = tuple(factor_of(rows, columns) for columns in formula.bars)
    for name, factor in zip(formula.factors, factors, strict=True):
        where = f"{rows.place.file}, column {name!r}"
        require_group_limit(len(factor.labels), rows.place.file, name)
        if len(np.unique(factor.index[size > 0])) < 2:
            fault = f"{where}: only one group has data, and pooling needs at least two."
            raise UserError(" ".join([fault, *rows.notes]), fault)
        if len(set(factor.labels)) < len(factor.labels):
            raise UserError(
                f"{where}: colons in the labels give two groups one name. Replace them."
            )
    return factors


def _require_value(
    rows: Rows, node: Node, inputs: dict[str, Floats], learnt: dict[str, Floats]
) -> None:
    for part in reversed(list(node.walk())):  # the innermost fault is the one to name
        if part.columns and part.kind != "column":
            faulty = ~np.isfinite(evaluate(part, inputs, learnt)).reshape(len(rows), -1)
            fault = f"leaves {part.written()} with no finite value. Correct it, or the formula."
            rows.refuse(np.asarray(faulty.any(axis=1)), part.columns[0], fault)


def require_finite(
    rows: Rows, formula: Formula, inputs: dict[str, Floats], learnt: dict[str, Floats]
) -> None:
    computed = (v for v in formula.variables if v.kind == "call" and v.value != "factor")
    for node in (*computed, *formula.offsets):
        _require_value(rows, node, inputs, learnt)


def offset_of(formula: Formula, data: Design) -> Floats | None:
    assert data.coding
    parts = [evaluate(node, data.inputs, data.coding.learnt) for node in formula.offsets]
    parts += [] if data.offset is None else [data.offset]
    return np.sum(parts, axis=0) if parts else None


def code_formula(rows: Rows, formula: Formula, data: Design) -> Design:
    """`data` has the outcomes, and gets the factors and predictors."""
    used = {*formula.bare, *formula.in_arithmetic} - set(rows.reading.named_categories)
    inputs = {n: rows.values(n) for n in formula.predictors if n in used and n in rows.numbers}
    levels, notes = {}, []
    for name in formula.predictors:
        if name in formula.categories or name not in inputs:
            levels[name], inputs[category_key(name)], note = category_levels(rows, name, data.size)
            notes.append(note)
    require_finite(rows, formula, inputs, {})

    def centre_of(values: Floats) -> float:
        return float(np.average(values, weights=data.size)) if rows.reading.center else 0.0

    coding = learn_coding(formula, inputs, levels, len(rows), centre_of)
    data = replace(data, factors=_factors(rows, formula, data.size), coding=coding, inputs=inputs)
    pairs = zip(data.factors, coding.varying, strict=True)
    if (effects := sum(len(factor.labels) * len(own) for factor, own in pairs)) > MAX_EFFECTS:
        raise UserError(
            f"The levels and varying terms make {effects:,} effects, and the limit is "
            f"{MAX_EFFECTS:,}. Split the analysis with `by`."
        )
    coding, of_aliases = without_aliases(data)
    notes = [*data.notes, *notes, *of_aliases]
    return replace(data, coding=coding, offset=offset_of(formula, data), notes=tuple(notes))
