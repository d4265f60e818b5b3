"""One group's measurements predicted from the others', with the fixed effects integrated out.

The marginal likelihood is a function of cross-products that add over groups, so a group's score is
the change in it when that group's cross-products are taken away.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from partialpool.arrays import Floats, Ints, blocks
from partialpool.compare.estimators.least_squares import least_squares
from partialpool.compare.estimators.protocol import Prediction
from partialpool.engines.gaussian.core import LinearGaussian, row_precisions
from partialpool.integrate.effect_integral import integrate_effects
from partialpool.model.design import Design
from partialpool.model.priors.density import positive_parameter
from partialpool.ragged import Ragged, sets_of
from partialpool.special import cholesky, log_diagonal_sum

_CANCELLED = 1e-11  # a pivot this small a share of what it was subtracted from has no digits left
_FLAT = 1e6  # the sd of a normal density that stands in for a flat one


def _log_marginal(lower: Floats) -> Floats:
    """From Cholesky factors of the cross-products, the prior's included."""
    return -(lower[:, -1, -1] ** 2) / 2 - log_diagonal_sum(lower[:, :-1, :-1])


def _factor_of_rest(whole: Floats, part: Floats) -> Floats:
    size = part.shape[-1]
    lower = cholesky((whole - part).reshape(-1, size, size))
    before = np.broadcast_to(np.diagonal(whole, axis1=-2, axis2=-1), part.shape[:-1])
    pivots = np.diagonal(lower, axis1=1, axis2=2) ** 2
    lower[(pivots < _CANCELLED * before.reshape(-1, size)).any(axis=1)] = np.nan
    return lower


def _surprise(lower: Floats, rows: Floats, variance: Floats) -> Floats:
    """Each between row's standardised residual, given the factor of the rest."""
    solved = np.empty_like(rows)
    for i in range(rows.shape[1]):
        solved[:, i] = rows[:, i] - np.einsum("kj,kj->k", lower[:, i, :i], solved[:, :i])
        if i < rows.shape[1] - 1:
            solved[:, i] /= lower[:, i, i]
    return np.asarray(
        solved[:, -1] / np.sqrt(variance + np.einsum("kj,kj->k", solved[:, :-1], solved[:, :-1]))
    )


@dataclass(frozen=True)
class HeldOutMeasurements:
    engine: LinearGaussian
    total: Floats  # all rows' cross-products, for a residual sd of 1

    @cached_property
    def _sets(self) -> Ragged:
        return sets_of(self.engine.data.group)

    @cached_property
    def _constants(self) -> Floats:
        per_row = (
            np.log(row_precisions(self.engine.data, self.engine.model.known_sd) / (2 * np.pi)) / 2
        )
        return self._sets.total(per_row[self._sets.items])

    def _blocks(self, groups: Ints, each: int) -> Iterator[slice]:
        rows = int(self._sets.lengths[groups].mean())
        return blocks(len(groups), each * self.total.size + rows * len(self.total))

    def _within(self, groups: Ints) -> Floats:
        """Each group's share of `Projection.within`."""
        projection, size = self.engine.projection, len(self.total)
        found, live = np.zeros((len(groups), size, size)), np.diag(projection.within) > 0
        if not live.any():
            return found
        sets = self._sets.select(groups)
        rows = self.engine.data.take(sets.items)
        varying = [np.ones(rows.row_count), *([rows.varying.centred] if rows.varying else [])]
        design = np.vstack([*varying, rows.covariate_matrix().T])
        columns = np.vstack(
            [projection.rotation.T @ design, rows.outcome - projection.origin @ design]
        )[live]
        triangle, between = projection.triangle[groups], projection.between[groups][..., live]
        root = triangle[:, 0, 0]
        columns -= sets.spread(between[:, 0].T / root)
        if rows.varying is not None:
            x = rows.varying.centred - sets.spread(projection.shift + triangle[:, 0, 1] / root)
            length = triangle[:, 1, 1]
            columns -= x * sets.spread(between[:, 1].T / np.where(length > 0, length, 1))
        weighted = columns * row_precisions(rows, self.engine.model.known_sd)
        for position, column in zip(np.flatnonzero(live), columns, strict=True):
            found[:, position, live] = sets.total(weighted * column).T
        return found

    def _carry_to(self, source: LinearGaussian) -> Floats:
        """The matrix that restates rows in the fixed effects δ of another fit."""
        own, other = self.engine.projection, source.projection
        carry = np.eye(len(self.total))
        targets = np.column_stack([other.rotation, own.origin - other.origin])
        carry[:-1] = np.linalg.solve(own.rotation, targets)
        return carry

    def _adjugate_products(self, triangle: Floats, rows: Floats, multipliers: Floats) -> Floats:
        """rows' adj(V) rows, by node and group."""
        parts = [
            np.sum([a[:, :, None] * b[:, None] for a, b in pairs], axis=0)
            for pairs in self.engine.adjugate_pairs(triangle, rows)
        ]
        return np.tensordot(multipliers, np.array(parts), 1)

    def predict(self, source: LinearGaussian, nodes: Floats, groups: Ints) -> Prediction:
        engine, size, terms = self.engine, len(self.total), len(self.engine.model.estimands)
        scales, _ = source.scales_at(nodes)
        known = source.cross_products(scales)[0] + source.prior_moments
        known_lower, carry = cholesky(known), self._carry_to(source)
        of_determinant, of_adjugate = engine.scale_products(scales)
        variance = engine.sigma(scales)[:, None] ** 2
        log_score = np.empty((len(nodes), len(groups)))
        below = np.empty((*log_score.shape, terms))
        for block in self._blocks(groups, len(nodes)):
            held = groups[block]
            triangle, between = engine.projection.triangle[held], engine.projection.between[held]
            between, within = between @ carry, carry.T @ self._within(held) @ carry
            determinant = of_determinant @ engine.determinant_features(triangle).T
            own = self._adjugate_products(triangle, between, of_adjugate)
            own /= determinant[..., None, None]
            own += within / variance[..., None, None]
            if source is engine:
                rest = _factor_of_rest(known[:, None], own)
                gain = np.repeat(_log_marginal(known_lower), len(held)) - _log_marginal(rest)
            else:
                rest = np.repeat(known_lower, len(held), axis=0)
                together = cholesky((known[:, None] + own).reshape(-1, size, size))
                gain = _log_marginal(together) - _log_marginal(rest)
            spread = np.log(determinant) + (self._sets.lengths[held] - terms) * np.log(variance)
            log_score[:, block] = self._constants[held] + gain.reshape(spread.shape) - spread / 2
            variances = [determinant]
            if terms == 2:  # the adjugate of a 2 × 2 matrix has its diagonal reversed
                identity = np.tile(np.eye(2), (len(held), 1, 1))
                adjugate = self._adjugate_products(triangle, identity, of_adjugate)
                variances = [adjugate[..., 1, 1], adjugate[..., 0, 0]]
            for term, of_row in enumerate(variances):
                rows = np.tile(between[:, term], (len(nodes), 1))
                areas = ndtr(_surprise(rest, rows, of_row.ravel())).reshape(spread.shape)
                below[:, block, term] = np.where(triangle[:, term, term] > 0, areas, np.nan)
        return Prediction(log_score, below)

    def _own(self, groups: Ints) -> Floats:
        between = self.engine.projection.between[groups]
        return np.asarray(self._within(groups) + between.transpose(0, 2, 1) @ between)

    def without(self, group: int) -> Design | None:
        engine, data = self.engine, self.engine.data
        # Under flat priors, the other groups must identify every fixed effect.
        flat = [not engine.priors[name].proper for name in engine.fixed_names]
        onto_flat = np.eye(len(self.total))[:, [*flat, True]]
        onto_flat[:-1, :-1] = np.linalg.inv(engine.projection.rotation)[:, flat]
        whole, own = (
            onto_flat.T @ part @ onto_flat for part in (self.total, self._own(np.array([group]))[0])
        )
        if least_squares(whole - own, whole).rank < sum(flat):
            return None
        return data.take(np.flatnonzero(data.group != group)).without_empty_levels()

    def _complete_log_marginal(self, removed: Floats, rows: Floats) -> Floats:
        """The log marginal likelihood with no group effects, less each of these cross-products."""
        engine, prior = self.engine, self.engine.prior_moments
        if not engine.estimates_sd:
            return _log_marginal(_factor_of_rest(self.total + prior, removed))
        moments = self.total - removed

        def log_density(which: Ints, free: Floats) -> Floats:
            sigma, log_prior = positive_parameter(engine.priors["sigma"], free)
            scaled = moments[which, None] / sigma[..., None] ** 2 + prior
            marginal = _log_marginal(cholesky(scaled.reshape(-1, *prior.shape)))
            value = (
                log_prior + marginal.reshape(free.shape) - rows[which, None, None] * np.log(sigma)
            )
            return np.asarray(np.nan_to_num(value, nan=-np.inf))

        variance = least_squares(self.total).squares / engine.data.row_count
        squares = cholesky(moments + variance * prior)[:, -1, -1] ** 2
        start, sd = np.log(squares / rows)[:, None] / 2, (2 * rows[:, None]) ** -0.5
        flat = np.full(len(rows), _FLAT)
        return integrate_effects(log_density, flat, start, sd, prior.size).log_mass[:, 0]

    def complete_log_scores(self) -> Floats:
        count, groups = float(self.engine.data.row_count), np.arange(self.engine.data.group_count)
        whole = self._complete_log_marginal(np.zeros((1, *self.total.shape)), np.array([count]))
        left = (count - self._sets.lengths).astype(np.float64)
        rest = [
            self._complete_log_marginal(self._own(groups[block]), left[block])
            for block in self._blocks(groups, 1)
        ]
        return self._constants + whole - np.concatenate(rest)
