"""The normal posterior of all effects and coefficients, given the scales.

With each term's effects written as u = L v, where L L' is their covariance over the residual
variance σ², the posterior precision of v and the coefficients is (L'Z'WZL + I + σ² priors) / σ².
It is factored as R'R/σ², from the innermost nested factor outwards, and then densely. Nested
factors cause no fill-in that way (Bates, Mächler, Bolker and Walker 2015, "Fitting linear
mixed-effects models using lme4", section 3). Arrays have an axis of K nodes.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from partialpool.arrays import Floats
from partialpool.engines.multilevel.layout import Layout, Moments
from partialpool.special import cholesky, invert_lower, log_diagonal_sum

_BY_LAPACK = 16  # from this size, a call for each node is faster than loops over the columns


def _factor_groups(rows: Floats, root: Floats) -> Floats:
    """Each group's rows of R, from its rows of the moments. The lower triangle is left over."""
    width = len(rows)
    rows = np.array(
        [sum(root[:, b, a, None, None] * rows[b] for b in range(a, width)) for a in range(width)]
    )
    for a in range(width):
        rows[:, :, a] = sum(root[:, b, a, None] * rows[:, :, b] for b in range(a, width))
        rows[a, :, a] += 1
    for a in range(width):
        rows[a, :, a:] /= np.sqrt(rows[a, :, a, None])
        for b in range(a + 1, width):
            rows[b, :, b:] -= rows[a, :, b, None] * rows[a, :, b:]
    return rows


def _factor_nest(layout: Layout, nest: Sequence[Floats], roots: Sequence[Floats]) -> list[Floats]:
    found, pending = [], list(nest)
    for depth, at in enumerate(layout.nest):
        rows = _factor_groups(pending[depth], roots[at])
        start = len(rows)
        for outer, members in enumerate(layout.members[depth], depth + 1):
            width, around = len(pending[outer]), rows[:, :, start:][..., members.items]
            taken = [
                members.total((around[:, :, b, None] * around).sum(axis=0)) for b in range(width)
            ]
            pending[outer] = pending[outer] - np.array(taken)
            start += width
        found.append(rows)
    return found


def solve_groups(rows: Floats, right: Floats) -> Floats:
    """R⁻¹ `right` for each group's own triangle. `right` is (K, draws, width, groups)."""
    found = np.empty_like(right)
    for a in reversed(range(len(rows))):
        known = sum(rows[a, :, None, b] * found[:, :, b] for b in range(a + 1, len(rows)))
        found[:, :, a] = (right[:, :, a] - known) / rows[a, :, None, a]
    return found


def times_root(root: Floats, spherical: Floats) -> Floats:
    """L v, for v of shape (K, draws, width, groups)."""
    return root[:, None] * spherical if root.shape[-1] == 1 else root[:, None] @ spherical


def _substitute_nest(
    layout: Layout,
    nest: Sequence[Floats],
    roots: Sequence[Floats],
    outer: Floats,
    effects: Floats,
    spherical: Floats,
) -> None:
    """Fill in the nest's part of both vectors. `spherical` comes with the noise in it, and `outer`
    has what multiplies the columns that follow a group's path."""
    shape = effects.shape[:2]
    for rows, at, path in reversed([*zip(nest, layout.nest, layout.paths, strict=True)]):
        width, span = len(rows), layout.span(at)
        right = spherical[..., span].reshape(*shape, width, -1).copy()
        for a in range(width):
            right[:, :, a] -= outer @ rows[a, :, len(path) :]
            for column in range(width, len(path)):
                right[:, :, a] -= rows[a, :, None, column] * effects[..., path[column]]
        solved = solve_groups(rows, right)
        spherical[..., span] = solved.reshape(*shape, -1)
        effects[..., span] = times_root(roots[at], solved).reshape(*shape, -1)


def draw_nest(
    layout: Layout, moments: Moments, roots: Sequence[Floats], dense: Floats, noise: Floats
) -> Floats:
    """The whole vector, with the nest drawn given the dense part. There is a draw for each node,
    and `noise` is already multiplied by σ."""
    given = []
    for rows, path in zip(moments.nest, layout.paths, strict=True):
        own = np.broadcast_to(rows[:, :, : len(path)], (len(rows), len(dense), *path.shape))
        shifts = rows[:, :, -1] - (dense[:, None] @ rows[:, :, len(path) : -1])[:, :, 0]
        given.append(np.concatenate([own, shifts[:, :, None]], axis=2))
    effects = np.empty((len(dense), 1, layout.size))
    effects[:, 0, layout.dense] = dense
    nest, outer = _factor_nest(layout, given, roots), np.full((len(dense), 1, 1), -1.0)
    _substitute_nest(layout, nest, roots, outer, effects, noise[:, None].copy())
    return effects[:, 0]


def lower_factors(matrices: Floats) -> Floats:
    if matrices.shape[-1] < _BY_LAPACK:
        return cholesky(matrices)
    factors = (lapack.dpotrf(matrix, lower=True) for matrix in matrices)
    return np.array([lower * np.nan if failed else lower for lower, failed in factors])


class Elimination:
    def __init__(
        self, layout: Layout, moments: Moments, roots: Sequence[Floats], sd: Floats, prior: Floats
    ) -> None:
        """`roots` are the L of each term, and `sd` is σ. `prior` holds the coefficients' priors as
        cross-products, with their means as the last column."""
        self.layout, self.roots, self.sd = layout, roots, sd
        dense, self.log_pivots = self._eliminate_nest(moments)
        for side in (dense, dense.mT):
            self._crossed_times(side, [root.mT for root in roots])
        crossed = np.arange(len(layout.dense) - layout.fixed.shape[1])
        dense[:, crossed, crossed] += 1
        dense[:, len(crossed) :, len(crossed) :] += sd[:, None, None] ** 2 * prior
        left = dense[:, -1, -1].copy()
        dense[:, -1, -1] = 1e300  # only the rest of the last row is wanted of the factor
        self.lower = lower_factors(dense)
        self.log_pivots += log_diagonal_sum(self.lower[:, :-1, :-1])
        # What is to be added to the outcome's weighted sum of squares.
        self.unexplained = left - (self.lower[:, -1, :-1] ** 2).sum(axis=1)

    def _eliminate_nest(self, moments: Moments) -> tuple[Floats, Floats]:
        """The moments that are left to the dense part, and the sum of the nest's log pivots."""
        self.nest = _factor_nest(self.layout, moments.nest, self.roots)
        dense = np.array(np.broadcast_to(moments.dense, (len(self.sd), *moments.dense.shape[1:])))
        log_pivots = np.zeros(len(self.sd))
        for rows, path in zip(self.nest, self.layout.paths, strict=True):
            for a, row in enumerate(rows):
                log_pivots += np.log(row[:, a]).sum(axis=1)
                dense -= row[:, len(path) :] @ row[:, len(path) :].mT
        return dense, log_pivots

    def _fill_nest(self, outer: Floats, effects: Floats, spherical: Floats) -> None:
        _substitute_nest(self.layout, self.nest, self.roots, outer, effects, spherical)

    def _crossed_times(self, dense: Floats, matrices: Sequence[Floats]) -> Floats:
        """Multiply each crossed term's rows by its matrix, in place."""
        start = 0
        for at in self.layout.crossed:
            term = self.layout.terms[at]
            rows = dense[:, start : start + term.size]
            if term.width == 1:
                rows *= matrices[at]
            else:
                rows[:] = (matrices[at] @ rows.reshape(len(rows), term.width, -1)).reshape(
                    rows.shape
                )
            start += term.size
        return dense

    def log_integral(self, squares: Floats | float) -> Floats:
        """Of exp(−‖y − η‖²/2σ²) over the priors, where y has this weighted sum of squares."""
        of_coefficients = self.layout.fixed.shape[1] * np.log(self.sd)
        return np.asarray(
            of_coefficients - self.log_pivots - (squares + self.unexplained) / self.sd**2 / 2
        )

    @cached_property
    def _inverse(self) -> Floats:
        lower = self.lower[:, :-1, :-1]
        if lower.shape[-1] < _BY_LAPACK:
            return invert_lower(lower)
        return np.array([lapack.dtrtri(each, lower=True)[0] for each in lower])

    def _substitute(self, noise: Floats, pull: Floats) -> tuple[Floats, Floats]:
        layout = self.layout
        spherical = noise * self.sd[:, None, None]
        dense = (spherical[..., layout.dense] + pull * self.lower[:, None, -1, :-1]) @ self._inverse
        effects = np.empty_like(spherical)
        spherical[..., layout.dense] = dense
        effects[..., layout.dense] = dense = self._crossed_times(dense.mT.copy(), self.roots).mT
        outer = np.concatenate([dense, np.broadcast_to(-pull, (*dense.shape[:2], 1))], axis=2)
        self._fill_nest(outer, effects, spherical)
        return effects, spherical

    def draw(self, noise: Floats) -> tuple[Floats, Floats]:
        """The vector, then the same with v for u, from standard normals (K, draws, size)."""
        return self._substitute(noise, np.ones((1, 1)))

    def probes(self) -> tuple[Floats, Floats]:
        """The vector's mean, and how it moves with each standard normal, as (K, probes, size).

        There is a probe for each dense entry, and then one for each column of the nest, which moves
        all of its groups at once. That loses nothing for a combination of the dense entries and of
        one group's path: its variance is the sum of its squares over the probes.
        """
        layout = self.layout
        moved = [*layout.dense[:, None], *(row for at in layout.nest for row in layout.places(at))]
        noise = np.zeros((1, 1 + len(moved), layout.size))
        for row, places in zip(noise[0, 1:], moved, strict=True):
            row[places] = 1
        found = self._substitute(noise, np.eye(noise.shape[1], 1))[0]
        return found[:, 0], found[:, 1:]
