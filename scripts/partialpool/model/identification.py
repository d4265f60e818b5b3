"""Whether the rows can tell a formula's terms apart, and which term they cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.errors import UserError
from partialpool.model.coding import Coding
from partialpool.model.design import Design

_DEPENDENT = 1e-9  # the share of a column's length that must be its own
_RESIDUAL = "the residual sd"


def _dependencies(columns: Floats) -> Iterator[tuple[int, Ints]]:
    """Each column that those before it determine, and the ones that do."""
    triangle = np.linalg.qr(columns, mode="r")
    lengths = np.linalg.norm(triangle, axis=0)
    triangle /= np.where(lengths > 0, lengths, 1)
    kept: list[int] = []
    for position, column in enumerate(triangle.T):
        basis, upper = np.linalg.qr(triangle[:, kept])
        along = basis.T @ column
        if np.linalg.norm(column - basis @ along) > _DEPENDENT:
            kept.append(position)
        else:
            yield position, np.array(kept, np.int64)[np.abs(np.linalg.solve(upper, along)) > 1e-6]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(names[:4]) + ", among others" * (len(names) > 4)


def without_aliases(data: Design) -> tuple[Coding, tuple[str, ...]]:
    """Drop what an interaction cannot estimate, as lme4 does, with a note. Refuse other aliases."""
    assert data.coding
    coding, dropped = data.coding, []
    for position, others in _dependencies(data.fixed_matrix()[data.size > 0]):
        column = coding.fixed[position]
        if len(column.parts) > 1 and any(coding.variables[at].levels for at in column.variables):
            dropped.append(column)
            continue
        names = [repr(coding.fixed[at].name) for at in others if coding.fixed[at].parts]
        cause = f"is collinear with {_listed(names)}" if names else "is the same in every row"
        raise UserError(
            f"formula: {column.name!r} {cause}, so the data cannot identify its effect. "
            "Leave it out."
        )
    note = (
        f"The rows cannot identify {_listed([repr(column.name) for column in dropped])}, as when a "
        "combination of categories has none, so the model leaves that out."
    )
    kept = tuple(column for column in coding.fixed if column not in dropped)
    return replace(coding, fixed=kept), (note,) * bool(dropped)


def require_identified(data: Design, factors: Sequence[str], estimates_sd: bool) -> None:
    """The covariance of the rows is a sum of one matrix for each variance and covariance. They can
    be told apart only if those matrices are linearly independent, once the coefficients are
    projected out (Rao 1971, "Estimation of variance and covariance components"). Their products
    with a few random vectors show that without forming them.
    """
    assert data.coding
    data = data.take(np.flatnonzero(data.size > 0))
    assert data.coding
    basis = np.linalg.qr(data.fixed_matrix())[0]

    def projected(values: Floats) -> Floats:
        return np.asarray(values - basis @ (basis.T @ values))

    count = int(np.clip(2000 // data.row_count, 2, 10))
    probes = projected(np.random.default_rng(0).standard_normal((data.row_count, count)))
    names, images = [_RESIDUAL] * estimates_sd, [probes.ravel()] * estimates_sd
    for position, (name, factor) in enumerate(zip(factors, data.factors, strict=True)):
        columns, values = data.coding.varying[position], data.varying_matrix(position)
        for at, _ in _dependencies(values):
            raise UserError(
                f"formula: {columns[at].name!r} is constant, or collinear with the other terms "
                f"that vary by {name}, so the data cannot identify how it varies."
            )
        for block in {column.block for column in columns}:  # so that a far origin costs no digits
            own = [column.block == block for column in columns]
            values[:, own] = np.linalg.qr(values[:, own])[0]
        levels = len(factor.labels)
        sums = [sum_by(factor.index, probes * z[:, None], levels)[factor.index] for z in values.T]
        for a, b in combinations_with_replacement(range(len(columns)), 2):
            if columns[a].block == columns[b].block:
                image = values[:, [a]] * sums[b] + values[:, [b]] * sums[a]
                left = projected(image)
                is_lost = np.linalg.norm(left) <= 1e-7 * np.linalg.norm(image)
                is_lost |= np.linalg.norm(sums[a]) * np.linalg.norm(sums[b]) < 1e-14
                images.append(left.ravel() * (not is_lost))
                pair = f"rho[{columns[a].name},{columns[b].name}|{name}]"
                names.append(f"tau[{columns[a].name}|{name}]" if a == b else pair)
    for position, others in _dependencies(np.column_stack(images)):
        raise UserError(_fault(names[position], [names[at] for at in others]))


def _fault(name: str, others: list[str]) -> str:
    if not others:
        cause = (
            "the shared coefficients already give each level its own value. Leave the column out "
            "of the shared terms, or out of the varying ones"
        )
    elif _RESIDUAL in others:
        cause = (
            f"the levels have too few rows to tell it from {_RESIDUAL}. Drop that term, or give "
            "each row's standard error as `se`"
        )
    else:
        cause = (
            f"it cannot be told from {_listed(others)}. Either two factors put the rows in the "
            "same groups, or a predictor does not vary within the levels. Drop that term"
        )
    return f"formula: the data cannot identify {name}, because {cause}."
