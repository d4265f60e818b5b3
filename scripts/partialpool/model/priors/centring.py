"""The columns on which a `centred` prior holds.

A prior on a formula's own coefficients would depend on units, on each predictor's origin, and on
which category is the reference. So each term is first freed of the terms that it contains: `x` of
the intercept, `I(x^2)` of both, `x:z` of `x`, `z` and the intercept. What is left is scaled so that
a coefficient of 1 is one ordinary change: an sd of a number, or the step between two categories.
Every combination of a term's categories counts equally in this, however rare it is.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows
from partialpool.model.coding import Coding, Column, multiplied
from partialpool.model.design import Design


def constant_columns(coding: Coding, columns: Sequence[Column]) -> list[int]:
    """Those that add up to 1 in every row: the intercept, or else the categories of `0 + f`."""
    for variables, own in groupby(range(len(columns)), lambda at: columns[at].variables):
        places = list(own)
        if all(coding.variables[at].levels for at in variables) and not any(
            part for _, part in columns[places[0]].parts
        ):
            return places
    return []


def _cells(
    coding: Coding, parts: dict[int, Floats], term: Sequence[Column], count: int, is_alone: bool
) -> tuple[Ints, Ints, float]:
    """The first row of each combination of categories, each row's combination, and the mean square
    that the term's columns are to have. A number with two values counts as a category. The
    indicator of a category that `is_alone`, as in (f || g), is scaled alike whichever it is."""
    codes, square = list[Floats | Ints]([np.zeros(count)]), 1.0
    for at in term[0].variables:
        values, levels = parts[at], len(coding.variables[at].levels)
        if levels:
            codes.append(values.argmax(axis=1))
            has_reference = any((at, 0) in column.parts for column in term)
            square /= levels if has_reference or is_alone else 2 * levels
        elif values.shape[1] == 1 and np.isin(values, [values.min(), values.max()]).all():
            codes.append(values[:, 0])
            square /= 4
    if len(codes) == 1:
        return np.zeros(1, np.int64), np.zeros(count, np.int64), square
    return *distinct_rows(*codes[1:]), square


def centring(data: Design, columns: Sequence[Column]) -> Floats:
    """U, for which U β are the coefficients of the centred columns X U⁻¹."""
    assert data.coding
    coding, informed = data.coding, data.size > 0
    used = {at for column in columns for at in column.variables}
    parts = {at: values[informed] for at, values in coding.parts(data.inputs, used).items()}
    size = data.size[informed]
    centred, found = multiplied(parts, columns, len(size)), np.zeros((len(columns),) * 2)
    constant = constant_columns(coding, columns)
    terms = [list(own) for _, own in groupby(range(len(columns)), lambda at: columns[at].variables)]
    done: list[int] = []
    for own in sorted(terms, key=lambda own: own != constant):
        keys = coding.keys_of(columns[own[0]])
        within = [at for at in done if at in constant or coding.keys_of(columns[at]) <= keys]
        first, cell, square = _cells(
            coding, parts, [columns[at] for at in own], len(size), len(columns) == 1
        )
        root = np.sqrt(size / np.bincount(cell, size)[cell] / len(first))[:, None]
        along = np.linalg.lstsq(centred[:, within] * root, centred[:, own] * root)[0]
        left = centred[:, own] - centred[:, within] @ along
        scale = np.linalg.qr(left * root, mode="r") / np.sqrt(square)
        scale *= np.sign(np.diag(scale))[:, None]
        if own != constant and len(own) > 1 and len(first) > 1:
            # Any rotation would serve. This one follows the order in which the categories first
            # appear, which neither their names nor the reference can change.
            seen = left[np.sort(first)] @ np.linalg.inv(scale)
            scale = np.linalg.qr(seen.T, mode="complete")[0].T @ scale
        found[np.ix_(within, own)], found[np.ix_(own, own)] = along, scale
        centred[:, own] = left @ np.linalg.inv(scale)
        done += own
    return found
