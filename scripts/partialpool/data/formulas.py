"""A formula's side of reading: the roles that it gives the columns, and its design."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats
from partialpool.config.analysis import Reading
from partialpool.config.limits import MAX_CATEGORIES, MAX_EFFECTS
from partialpool.data.grouping import require_group_limit
from partialpool.data.labels import by_first_appearance, find_label
from partialpool.data.numbers import Numbers
from partialpool.data.predictors import category_levels
from partialpool.data.rows import Rows
from partialpool.data.table import some
from partialpool.errors import UserError
from partialpool.model.coding import category_key, learn_coding
from partialpool.model.design import Design, Factor
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Formula
from partialpool.model.formula.values import evaluate
from partialpool.model.identification import require_identified, without_aliases

# By likelihood: the `model` whose columns are read alike, and the key of its outcome.
_READ_AS = {"binomial": ("logistic", "successes"), "poisson": ("poisson", "events")}
_NO_NUMBER = "is not a finite number. Check the values that the formula computes it from."


def _roles(keys: Reading) -> dict[str, Node]:
    formula = keys.parsed_formula
    roles = {_READ_AS.get(keys.likelihood_name, ("", "outcome"))[1]: formula.response}
    if formula.failures:
        roles["trials"] = Node("operator", "+", (formula.response, formula.failures))
    if exposure := keys.exposure_in_formula:
        roles["exposure"] = exposure
    return roles


def with_roles(keys: Reading) -> Reading:
    """With the keys that the formula stands for, so that its columns are checked as theirs are."""
    if not keys.formula:
        return keys
    formula = keys.parsed_formula
    return keys.model_copy(
        update={role: node.written() for role, node in _roles(keys).items()}
        | {"model": _READ_AS.get(keys.likelihood_name, ("normal",))[0], "center": False}
        | {"group": formula.group_columns, "covariates": formula.predictors}
    )


def computed_columns(keys: Reading) -> dict[str, Node]:
    """Those of `with_roles` that are not in the file, such as `sqrt(y)`."""
    nodes = _roles(keys).values() if keys.formula else ()
    return {node.written(): node for node in nodes if node.kind != "column"}


def with_computed(rows: Rows) -> Rows:
    keys, numbers = rows.reading, dict(rows.numbers)
    for name, node in computed_columns(keys).items():
        sources = {column: rows.values(column) for column in node.columns}
        values = evaluate(node, sources, {})
        is_missing = np.isnan(list(sources.values())).any(axis=0)
        values = np.where(is_missing, np.nan, np.where(np.isfinite(values), values, np.inf))
        numbers[name] = Numbers(values, cure=_NO_NUMBER)
    if keys.categories:
        name = str(keys.outcome)
        numbers[name] = Numbers(_places_among_categories(rows, name))
    return replace(rows, numbers=numbers)


def _places_among_categories(rows: Rows, name: str) -> Floats:
    labels, listed = rows.labels(name), rows.reading.categories
    places = np.append(np.full(len(labels.texts), np.inf), np.nan)
    for place, category in enumerate(listed):
        with suppress(UserError):  # no row is in it
            places[find_label(category, labels.texts, "categories")] = place
    found = places[labels.codes]
    rows.refuse(np.isinf(found), name, f"is not among the `categories`: {some(listed, 20)}.")
    return found


def ordinal_outcome(rows: Rows, values: Floats) -> tuple[Floats, tuple[str, ...]]:
    """Each row's position among the categories, and their names."""
    if rows.reading.categories:
        return values, tuple(map(str, rows.reading.categories))
    numbers, positions = np.unique(values, return_inverse=True)
    if not 2 <= len(numbers) <= MAX_CATEGORIES:
        raise UserError(
            f"{rows.place.file}, column {rows.reading.outcome!r}: it has {len(numbers):,} "
            f"different values, and an ordinal outcome needs from 2 to {MAX_CATEGORIES}."
        )
    return positions.astype(np.float64), tuple(f"{number:.12g}" for number in numbers)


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


def require_finite(
    rows: Rows, formula: Formula, inputs: dict[str, Floats], learnt: dict[str, Floats]
) -> None:
    computed = [
        node for node in formula.variables if node.kind == "call" and node.value != "factor"
    ]
    for node in (*computed, *formula.offsets):
        for part in reversed(list(node.walk())):  # the innermost fault is the one to name
            if part.columns and part.kind != "column":
                faulty = ~np.isfinite(evaluate(part, inputs, learnt)).reshape(len(rows), -1)
                fault = f"leaves {part.written()} with no finite value. Correct it."
                rows.refuse(np.asarray(faulty.any(axis=1)), part.columns[0], fault)


def offset_of(formula: Formula, data: Design) -> Floats | None:
    assert data.coding
    parts = [evaluate(node, data.inputs, data.coding.learnt) for node in formula.offsets]
    parts += [] if data.offset is None else [data.offset]
    return np.sum(parts, axis=0) if parts else None


def code_formula(rows: Rows, formula: Formula, data: Design, estimates_sd: bool) -> Design:
    """`data` has the outcomes, and gets the factors and predictors."""
    inputs = {name: rows.values(name) for name in formula.predictors if name in rows.numbers}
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
            f"formula: its levels and varying terms make {effects:,} effects, and the limit is "
            f"{MAX_EFFECTS:,}. Split the analysis with `by`."
        )
    coding, of_aliases = without_aliases(data)
    data = replace(
        data,
        coding=coding,
        offset=offset_of(formula, data),
        notes=(*data.notes, *notes, *of_aliases),
    )
    require_identified(data, formula.factors, estimates_sd)
    return data
