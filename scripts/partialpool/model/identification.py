"""Whether the rows can tell a formula's terms apart, and which term they cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, sum_by
from partialpool.errors import UserError
from partialpool.model.coding import Coding
from partialpool.model.design import Design

_DEPENDENT = 1e-9  # the share of a column's length that must be its own
_LOST = 1e-11  # what rounding leaves of a product of two sums that is 0
_BLOCK = 4_000_000  # random numbers at a time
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
            f"The term {column.name!r} {cause}, so the data cannot identify its effect. "
            "Leave it out."
        )
    note = (
        f"The rows cannot identify {_listed([repr(column.name) for column in dropped])}, as when a "
        "combination of categories has none, so the model leaves that out."
    )
    kept = tuple(column for column in coding.fixed if column not in dropped)
    return replace(coding, fixed=kept, aliased=tuple(dropped)), (note,) * bool(dropped)


def _sketches(data: Design, count: int) -> tuple[Floats, list[Floats]]:
    """S'S, and by factor Z'S with the shape (columns, levels, count).

    S has `count` random columns, freed of the shared terms. Z has the factor's varying columns,
    made orthonormal within each correlated block so that a far origin costs no digits.
    """
    assert data.coding
    basis = np.linalg.qr(data.fixed_matrix())[0]
    varying = [data.varying_matrix(at) for at in range(len(data.factors))]
    for values, columns in zip(varying, data.coding.varying, strict=True):
        for block in {column.block for column in columns}:
            inside = [column.block == block for column in columns]
            values[:, inside] = np.linalg.qr(values[:, inside])[0]

    def noise() -> Iterator[tuple[slice, Floats]]:
        rng = np.random.default_rng(0)
        for rows in blocks(data.row_count, count, _BLOCK):
            yield rows, rng.uniform(-1, 1, (rows.stop - rows.start, count))

    along = np.asarray(sum(basis[rows].T @ own for rows, own in noise()))
    squares = np.zeros((count, count))
    pairs = list(zip(data.factors, varying, strict=True))
    sums = [np.zeros((z.shape[1], len(factor.labels), count)) for factor, z in pairs]
    for rows, own in noise():
        probes = np.asfortranarray(own - basis[rows] @ along)
        squares += probes.T @ probes
        for total, (factor, values) in zip(sums, pairs, strict=True):
            for part, z in zip(total, values[rows].T, strict=True):
                part += sum_by(factor.index[rows], probes * z[:, None], len(factor.labels))
    return squares, sums


def require_identified(data: Design, factors: Sequence[str], estimates_sd: bool) -> None:
    """The covariance of the rows is a sum of one matrix V for each variance and covariance. They
    can be told apart only if those matrices are linearly independent, once the coefficients are
    projected out (Rao 1971, "Estimation of variance and covariance components"). The small
    matrices S'VS, for a random S, show that without forming V.
    """
    assert data.coding
    varying = data.coding.varying
    if not data.size.all():
        data = data.take(np.flatnonzero(data.size > 0))
    for position, (name, columns) in enumerate(zip(factors, varying, strict=True)):
        values = data.varying_matrix(position)
        for block in dict.fromkeys(column.block for column in columns):
            for at, _ in _dependencies(values[:, [column.block == block for column in columns]]):
                raise UserError(
                    f"The term {columns[block + at].name!r} is constant, or collinear with others "
                    f"that vary by {name}, so the data cannot identify how it varies."
                )
    # With fewer columns in S, independent matrices of low rank could look dependent.
    squares, sums = _sketches(data, sum(map(len, varying)) + 2)
    names, images = [_RESIDUAL] * estimates_sd, [squares] * estimates_sd
    for name, columns, own in zip(factors, varying, sums, strict=True):
        for a, b in combinations_with_replacement(range(len(columns)), 2):
            if columns[a].block == columns[b].block:
                images.append(own[a].T @ own[b] + own[b].T @ own[a])
                pair = f"rho[{columns[a].name},{columns[b].name}|{name}]"
                names.append(f"tau[{columns[a].name}|{name}]" if a == b else pair)
    flat = np.column_stack([image.ravel() * (np.abs(image).max() > _LOST) for image in images])
    order = sorted(range(len(names)), key=lambda at: names[at].startswith("rho"))
    for position, others in _dependencies(flat[:, order]):
        raise UserError(_fault(names[order[position]], [names[order[at]] for at in others]))


def _fault(name: str, others: list[str]) -> str:
    if name == _RESIDUAL:
        cause = "the shared coefficients fit every row. Drop some of them"
    elif name.startswith("rho") and not others:
        cause = "no level has rows of both. Write || for | to leave out the correlations"
    elif not others:
        cause = (
            "the shared coefficients already give each level its own value. Leave the column out "
            "of the shared terms, or out of the varying ones"
        )
    elif _RESIDUAL in others:
        cause = (
            f"the levels have too few rows to tell it from {_RESIDUAL}. Drop a varying term, or "
            "give each row's standard error as `se`"
        )
    else:
        cause = (
            f"it cannot be told from {_listed(others)}. Either two factors put the rows in the "
            "same groups, or a predictor does not vary within the levels. Drop a varying term"
        )
    return f"The data cannot identify {name}, because {cause}."
