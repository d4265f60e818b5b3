"""Predictors: numeric columns centred, and categorical ones as indicators."""

from collections.abc import Sequence

import numpy as np

from partialpool.arrays import Floats, blocks
from partialpool.config.limits import MAX_CELLS, MAX_COVARIATES
from partialpool.data.labels import Labels, find_label
from partialpool.data.rows import Rows
from partialpool.data.table import folded, some
from partialpool.errors import UserError
from partialpool.model.design import Predictor
from partialpool.model.formula.syntax import quoted


def numeric_predictor(rows: Rows, name: str, size: Floats) -> Predictor:
    """Weighting the centre by size makes it the same whether or not rows were summed first."""
    values = rows.values(name)
    centre = float(np.average(values, weights=size)) if rows.reading.center else 0.0
    return Predictor(name, values, centre)


def covariates(rows: Rows, size: Floats) -> tuple[tuple[Predictor, ...], tuple[str, ...]]:
    """The columns of the design, and notes on how categories were coded."""
    predictors: list[Predictor] = []
    notes = []
    for name in rows.reading.covariates:
        if name not in rows.texts:
            _require_room(rows, name, len(predictors) + 1)
            predictors.append(numeric_predictor(rows, name, size))
            continue
        (reference, *levels), places, note = category_levels(rows, name, size)
        _require_room(rows, name, len(predictors) + len(levels))
        predictors += [
            Predictor(name, (places == place).astype(float), 0.0, level, reference)
            for place, level in enumerate(levels, 1)
        ]
        notes.append(note)
    return tuple(predictors), tuple(notes)


def category_levels(rows: Rows, name: str, size: Floats) -> tuple[tuple[str, ...], Floats, str]:
    """Those that have data, the reference first; each row's place among them; and a note."""
    labels = rows.labels(name)
    _refuse_ids(rows, name, labels)
    present = np.flatnonzero(np.bincount(labels.codes, size)).tolist()
    codes = {labels.texts[code]: code for code in present}
    levels = sorted(codes, key=_natural_order)
    first = 0
    if name in rows.reading.reference:
        key = f"{rows.place.file}, column {name!r}: `reference`"
        first = find_label(rows.reading.reference[name], levels, key)
    reference = levels.pop(first)
    places = np.zeros(len(labels.texts))
    places[[codes[level] for level in levels]] = np.arange(len(levels)) + 1
    note = (
        f"{name} is categorical: {some(levels)} compared with {reference}."
        if levels
        else f"{name} is {reference} in every row, so nothing is adjusted for it."
    )
    return (reference, *levels), places[labels.codes], note


def _refuse_ids(rows: Rows, name: str, labels: Labels) -> None:
    """Text that names the rows or the groups would use up all that the data say about them."""
    keys, levels = rows.reading, len(labels.texts)
    if levels < 5 or name in keys.categorical or name in keys.reference:
        return
    if keys.formula and name in (*keys.parsed_formula.categories, *keys.group):
        return
    if levels >= (0.5 if levels >= 20 else 0.8) * len(rows):
        cause = f"it has {levels:,} different values in {len(rows):,} rows"
    else:
        groups = rows.labels(keys.group[-1])
        if len(groups.texts) != levels or not np.array_equal(groups.codes, labels.codes):
            return
        cause = f"every {keys.group[-1]} has a value of its own"
    raise UserError(
        f"{rows.place.file}, column {name!r}: {cause}, so it looks like ids or free text. Leave "
        f"it out of the predictors, or pool its values with (1 | {quoted(name)}) in a `formula`. "
        "If each needs a coefficient of its own, list it in `categorical`."
    )


def _natural_order(level: str) -> tuple[bool, float, str, str]:
    number = level.replace(".", "", 1).removeprefix("-").isdecimal()
    return not number, float(level) if number else 0.0, folded(level), level


def _require_room(rows: Rows, name: str, columns: int) -> None:
    if columns > MAX_COVARIATES or columns * len(rows) > MAX_CELLS:
        raise UserError(
            f"{rows.place.file}, column {name!r}: with it there are {columns:,} covariate columns, "
            f"counting one for each category but the reference. The limits are {MAX_COVARIATES} "
            f"columns and {MAX_CELLS:,} values. Merge rare categories, or pool them with "
            f"(1 | {quoted(name)}) in a `formula`."
        )


def require_full_rank(predictors: Sequence[Predictor], size: Floats, file: str) -> None:
    """Refuse a predictor that is constant, or that those before it determine."""
    if not predictors:
        return
    informed = slice(None) if size.all() else size > 0
    means, ranges = np.empty((2, len(predictors)))
    for position, predictor in enumerate(predictors):
        values = predictor.values[informed]
        means[position], ranges[position] = values.mean(), np.ptp(values)
        if ranges[position] <= 1e-14 * abs(means[position]):
            where = f"{file}, column {predictor.column!r}: it is"
            fault = "in every row, so its effect cannot be estimated. Leave it out."
            raise UserError(f"{where} {values[0]:g} {fault}", f"{where} the same {fault}")
    products = np.zeros((len(predictors), len(predictors)))
    for part in blocks(len(size), len(predictors)):
        block = np.column_stack([predictor.values[part] for predictor in predictors])
        block = ((block - means) / ranges)[size[part] > 0]
        products += block.T @ block
    lengths = np.sqrt(np.diag(products))
    correlation = products / np.outer(lengths, lengths)
    for last in range(1, len(predictors)):
        slopes = np.linalg.solve(correlation[:last, :last], correlation[:last, last])
        if 1 - slopes @ correlation[:last, last] < 1e-10:
            others = [repr(predictors[at].name) for at in range(last) if abs(slopes[at]) > 1e-4]
            raise UserError(
                f"{file}, column {predictors[last].column!r}: {predictors[last].name!r} is "
                f"collinear with {some(others)}, so their effects cannot be told apart. "
                "Leave one of them out of `covariates`."
            )
