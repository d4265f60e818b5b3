"""The other estimators for measurements: least-squares fits and analysis of variance."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from partialpool.arrays import Floats, Ints
from partialpool.compare.estimators.held_out_measurements import HeldOutMeasurements
from partialpool.compare.estimators.least_squares import LeastSquares, extra_squares, least_squares
from partialpool.compare.estimators.protocol import (
    Estimates,
    Prediction,
    Source,
    Summaries,
    Variation,
)
from partialpool.compare.funnel_limits import Funnel
from partialpool.engines.gaussian.core import LinearGaussian
from partialpool.integrate.conditionals import Conditional
from partialpool.model.design import Design
from partialpool.special import cholesky

_RIDGE = 1e-11  # keeps collinear columns, and an exact fit, from breaking a Cholesky factor


class Measurements:
    def __init__(self, engine: LinearGaussian) -> None:
        self.engine, self.projection = engine, engine.projection
        self.tested = tuple(term.name for term in engine.model.estimands)
        self.has_data = np.ones(engine.data.group_count, dtype=bool)
        size = len(self.projection.within)
        self.cost = 3.0 * size**2
        self.between = self.projection.between.reshape(-1, size)
        self.total = self.projection.within + self.between.T @ self.between
        self.held_out = HeldOutMeasurements(engine, self.total)

    @cached_property
    def _common(self) -> LeastSquares:
        return least_squares(self.total)

    @cached_property
    def _within(self) -> LeastSquares:
        return least_squares(self.projection.within)

    def _summaries(
        self, mean: Floats, variance: Floats, residual: Source, probabilities: Floats
    ) -> Floats:
        """`variance` is for a residual sd of 1, which `residual` replaces if it is estimated."""
        multipliers = ndtri(probabilities)
        if self.engine.estimates_sd:
            variance = variance * (residual.squares / residual.df if residual.df > 0 else np.nan)
            multipliers = stdtrit(max(residual.df, 1), probabilities)
        sd = np.sqrt(variance)
        return np.column_stack([mean, sd, mean[:, None] + sd[:, None] * multipliers])

    def _residual(self) -> Source:
        return Source("within groups", self._within.squares, self.projection.residual_df)

    def _own(self, estimates: Estimates) -> list[tuple[Floats, Floats]]:
        """By term: each group's least-squares estimate, and its variance for a residual sd of 1."""
        projection = self.projection
        fixed = np.array([estimates[name] for name in self.engine.fixed_names])
        # What does not vary within groups cannot be told from their effects without the hierarchy.
        delta = np.where(
            np.diag(projection.within)[:-1] > 0,
            self._within.coefficients,
            np.linalg.solve(projection.rotation, fixed - projection.origin),
        )
        root = projection.triangle[:, 0, 0]
        weights = [(1 / root)[:, None]]
        if len(self.tested) == 2:
            length = projection.triangle[:, 1, 1]
            per_slope = 1 / np.where(length > 0, length, np.nan)
            lever = projection.triangle[:, 0, 1] / root + projection.shift
            weights = [
                np.column_stack([1 / root, -lever * per_slope]),
                np.column_stack([np.zeros_like(root), per_slope]),
            ]
        found = []
        for weight, loading in zip(
            weights, self.engine.loadings(self.engine.standard.traits), strict=True
        ):
            rows = np.einsum("jq,jqp->jp", weight, projection.between)
            on_delta = loading @ projection.rotation - rows[:, :-1]
            mean = loading @ projection.origin + rows[:, -1] + on_delta @ delta
            shared = ((on_delta @ self._within.inverse) * on_delta).sum(axis=1)
            found.append((mean, (weight**2).sum(axis=1) + shared))
        return found

    def _shared(self) -> list[tuple[Floats, Floats]]:
        """The same under complete pooling."""
        found = []
        for loading in self.engine.loadings(self.engine.standard.traits):
            on_delta = loading @ self.projection.rotation
            mean = loading @ self.projection.origin + on_delta @ self._common.coefficients
            found.append((mean, ((on_delta @ self._common.inverse) * on_delta).sum(axis=1)))
        return found

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        return {
            name: self._summaries(*own, self._residual(), probabilities)
            for name, own in zip(self.tested, self._own(estimates), strict=True)
        }

    def pooled(self, probabilities: Floats) -> Summaries:
        df = self.engine.data.row_count - self._common.rank
        residual = Source("all rows", self._common.squares, df)
        return {
            name: self._summaries(*shared, residual, probabilities)
            for name, shared in zip(self.tested, self._shared(), strict=True)
        }

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        scales, _ = self.engine.scales_at(nodes)
        noises = self.engine.update(scales, units).noise
        return {
            term.name: np.sum(np.square(noise), axis=0) / scales[term.spread][:, None] ** 2
            for term, noise in zip(self.engine.model.estimands, noises, strict=True)
        }

    def log_likelihood(self, nodes: Floats) -> Floats:
        moments, log_determinant = self.engine.cross_products(self.engine.scales_at(nodes)[0])
        moments += _RIDGE * (moments + (moments == 0)) * np.eye(moments.shape[-1])
        return -(log_determinant + cholesky(moments)[:, -1, -1] ** 2) / 2

    def empirical_bayes(
        self, maximum: Floats, units: Ints
    ) -> tuple[dict[str, Conditional], dict[str, Floats]]:
        scales, _ = self.engine.scales_at(maximum[None])
        delta = least_squares(self.engine.cross_products(scales)[0][0]).coefficients
        certain = np.zeros((1, len(delta), 1))
        terms = self.engine.units_given(scales, delta[None], certain, units)
        return terms, self.shrinkage(maximum[None], units)

    def rests_on_maximum(self) -> bool:
        return True

    def variation(self, estimates: Estimates) -> Variation:
        projection, error = self.projection, self._residual() if self.engine.estimates_sd else None
        counts = np.count_nonzero(np.diagonal(projection.triangle, axis1=1, axis2=2), axis=0)
        parts = {"between groups": (self.between, counts.sum())}
        if len(self.tested) == 2:
            parts["between slopes"] = (projection.between[:, 1], counts[1])
        sources = tuple(
            Source(name, *extra_squares(rows, int(count), projection.within, self.total), error)
            for name, (rows, count) in parts.items()
        )
        if error is None:
            return Variation("Cochran's Q", sources, has_i_squared=True)
        return Variation("ANOVA F test", sources)

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        sigma = estimates["sigma"] if self.engine.estimates_sd else 1.0
        return tuple(
            Funnel(
                name,
                own,
                1 / (sigma * np.sqrt(variance)),
                "precision (1 / standard error)",
                float(shared.mean()),
                adjusted=bool(self.engine.data.covariates),
            )
            for name, (own, variance), (shared, _) in zip(
                self.tested, self._own(estimates), self._shared(), strict=True
            )
        )

    def observed_expected(self, estimates: Estimates) -> None:
        return None

    def predict(self, source: Measurements, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        return self.held_out.predict(source.engine, nodes, groups)

    def without(self, group: int) -> Design | None:
        return self.held_out.without(group)

    def complete_log_scores(self) -> Floats:
        return self.held_out.complete_log_scores()
