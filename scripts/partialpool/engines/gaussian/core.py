"""The linear-Gaussian engine: group effects, means and coefficients all integrate out.

projection.py reduces group j to q rows D (q varying columns) with covariance V = σ²I + R Σ R',
where Σ is the covariance of the group effects. Given the scales, the fixed effects are a
generalised least-squares problem with cross-products M = Σⱼ D' V⁻¹ D + within/σ² + the priors'.
With L the Cholesky factor of M, whose last row belongs to the outcome,

    log p(y | scales) = −½ Σⱼ log det V − ½ (within rows) log σ² − Σᵢ log Lᵢᵢ − ½ L²_last

(Bates, Mächler, Bolker and Walker 2015, "Fitting linear mixed-effects models using lme4").

V⁻¹ = adj(V) / det V, and for q of 1 or 2 both parts are linear in a few products of the scales.
The subclasses supply those products, so that the sum over groups is two matrix products.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, distinct_rows, sum_by
from partialpool.engines.base import BaseEngine
from partialpool.engines.gaussian.projection import project
from partialpool.errors import UserError
from partialpool.integrate.condensing import condense
from partialpool.integrate.conditionals import Conditional, Normal, point
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import Effects, State, coefficient_names, stacked
from partialpool.model.priors.defaults import (
    coefficient_priors,
    extrapolation,
    intercept_prior,
    predictor_scale,
)
from partialpool.model.priors.density import for_stan, location_moments, positive_parameter
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import LinearStandard
from partialpool.model.traits import Traits
from partialpool.special import cholesky, invert_lower, log_diagonal_sum

_LOCATION_WIDTH = 10  # of the default priors of means and coefficients, in outcome sds


@dataclass(frozen=True)
class Update:
    """A unit's deviation from the population, given everything else. Arrays have shape (K, M).

    Its mean is `gain[term]` times the unit's between residuals, and `noise[term]` times
    independent standard normals adds its uncertainty.
    """

    gain: list[list[Floats]]
    noise: list[list[Floats]]


def row_precisions(rows: Design, known_sd: float | None) -> Floats:
    """Ones, when the residual sd is estimated."""
    return rows.se**-2 if rows.se is not None else np.full(rows.row_count, (known_sd or 1.0) ** -2)


def _default_priors(
    data: Design, spread: float, noise: float, means: list[str], scales: list[str]
) -> dict[str, Prior]:
    wide = _LOCATION_WIDTH * spread
    locations = [intercept_prior(data, float(data.outcome.mean()), wide)]
    # A few estimates can agree by chance, so their prior spread is never below 2 standard errors.
    between = math.sqrt(spread**2 + 3 * noise)
    spreads = [between]
    if data.varying is not None:
        step = predictor_scale(data.varying, data.size)
        locations.append(Prior("normal", (0, wide / step)))
        spreads = [between * extrapolation([data.varying], data.size), between / step]
    return {
        **dict(zip(means, locations, strict=True)),
        **{name: Prior("student_t", (3, 0, s)) for name, s in zip(scales, spreads, strict=True)},
    }


class LinearGaussian(BaseEngine):
    """Coordinates: the log of each between-group sd, then log σ and atanh ρ if they are free."""

    standard: LinearStandard
    design_tolerance: float  # of each group's weight, when a few designs stand for all

    def __init__(self, data: Design, model: Model) -> None:
        scales, columns = [estimand.spread for estimand in model.estimands], model.groups.columns
        self.standard = LinearStandard(model, data)
        means = self.standard.mean_names
        rho = f"rho[{','.join(columns)}]" if model.slopes and model.groups.correlated else None
        self.mean_names, self.scale_names, self.rho_name = means, scales, rho
        self.estimates_sd = data.se is None and model.known_sd is None
        precisions = row_precisions(data, model.known_sd)
        noise = 0.0 if self.estimates_sd else 1 / float(np.median(precisions))
        spread = math.sqrt(data.outcome.var() + noise)
        if spread == 0:
            raise UserError("The outcome has one value throughout, so there is nothing to model.")
        self.projection = project(data, precisions, not self.estimates_sd)
        defaults = _default_priors(data, spread, noise, means, scales)
        typical = list(self.projection.rough_scales)
        if rho is not None:
            # An intercept far from the data is almost perfectly correlated with the slope, and
            # lkj(2) would forbid that.
            far = data.varying is not None and extrapolation([data.varying], data.size) > 3
            defaults[rho] = Prior("lkj", (0.5 if far else 2,))
        if self.estimates_sd:
            self._require_residual_variation(data)
            defaults["sigma"] = Prior("student_t", (3, 0, spread))
            typical.append(self.projection.residual_sd or spread / 2)
        super().__init__(data, model, defaults | coefficient_priors(data, _LOCATION_WIDTH * spread))
        self.population = tuple(self.priors)
        self.fixed_names = means + coefficient_names(data)
        self.positive_names = scales + ["sigma"] * self.estimates_sd
        self.log_typical = np.log(typical)
        self.coordinates = (
            *(Coordinate(name, scan=16, far=22, is_scale=True) for name in self.positive_names),
            *([Coordinate(rho)] if rho else []),
        )
        self._merge_designs()
        self.width = len(self.fixed_names)

    def _require_residual_variation(self, data: Design) -> None:
        if data.row_count == data.group_count:
            raise UserError(
                "Every group has a single row, so the data cannot identify how much variation lies "
                "between groups and how much within them. Give each row's standard error (`se:`) "
                "or the residual sd (`known_sd:`), or supply the rows behind each group's value."
            )
        if self.projection.residual_df > 0 and self.projection.residual_sd == 0:
            raise UserError(
                "The model fits every row exactly, so the data cannot identify a residual sd. "
                "Check that the outcome is not a group average or computed from the predictors."
            )

    def _merge_designs(self) -> None:
        projection = self.projection
        features = self.determinant_features(projection.triangle)
        first, design = distinct_rows(*features.T)
        size = projection.between.shape[-1]
        rows, columns = np.tril_indices(size)
        self.unpack = np.zeros((size, size), dtype=np.int64)
        self.unpack[rows, columns] = self.unpack[columns, rows] = np.arange(len(rows))
        products = np.hstack(
            [
                sum_by(
                    design,
                    np.sum([a[:, rows] * b[:, columns] for a, b in pairs], axis=0),
                    len(first),
                )
                for pairs in self.adjugate_pairs(projection.triangle, projection.between)
            ]
        )
        # Relative to a rough det V, what is interpolated is nearly constant where the posterior is.
        roots = np.diagonal(projection.triangle[first], axis1=1, axis2=2)
        sigma = np.exp(self.log_typical[-1]) if self.estimates_sd else 1.0
        rough = (1 + (roots * projection.rough_scales / sigma) ** 2).prod(axis=1, keepdims=True)
        kept, weights = condense(
            self.design_places(projection.triangle[first]),
            np.column_stack([np.bincount(design), products / rough]),
            self.design_tolerance,
        )
        self.features, self.repeats = features[first[kept]], weights[:, 0].copy()
        self.products = weights[:, 1:] * rough[kept]
        mean, precision = location_moments([self.priors[name] for name in self.fixed_names])
        prior_rows = np.column_stack([projection.rotation, mean - projection.origin])
        self.prior_moments = prior_rows.T @ precision @ prior_rows
        self.prior_moments[-1, -1] += 1  # a constant: it keeps an exact fit positive definite
        self.within_rows = self.data.row_count - projection.between[..., 0].size
        self.cost = len(kept) + size**2

    @abstractmethod
    def determinant_features(self, triangle: Floats) -> Floats:
        """Per group, what multiplies each of the scales' products in det V."""

    @abstractmethod
    def design_places(self, triangle: Floats) -> Floats:
        """Per group, coordinates along which det V has no zero within 1 of the real line."""

    @abstractmethod
    def adjugate_pairs(
        self, triangle: Floats, between: Floats
    ) -> list[list[tuple[Floats, Floats]]]:
        """For each of the scales' products in D' adj(V) D, the pairs of rows that it takes."""

    @abstractmethod
    def scale_products(self, scales: State) -> tuple[Floats, Floats]:
        """The multipliers of `determinant_features` and of `adjugate_pairs`, a row per node."""

    @abstractmethod
    def update(self, scales: State, units: Ints) -> Update: ...

    def loadings(self, traits: Traits) -> list[Floats]:
        """By estimand, the weights of the fixed effects in each unit's population mean."""
        varying = len(self.mean_names)
        loadings = [np.zeros((len(traits.factor), len(self.fixed_names))) for _ in range(varying)]
        for term, loading in enumerate(loadings):
            loading[:, term] = 1
        loadings[0][:, varying:] = self.standard.held_at(traits)
        return loadings

    def sigma(self, scales: State) -> Floats:
        return scales["sigma"] if self.estimates_sd else np.ones_like(scales[self.scale_names[0]])

    def scales_at(self, nodes: Floats) -> tuple[State, Floats]:
        """The scales by name, and the log prior density of the nodes."""
        scales, log_prior = {}, np.zeros(len(nodes))
        for axis, name in enumerate(self.positive_names):
            free = nodes[:, axis] + self.log_typical[axis]
            scales[name], log_density = positive_parameter(self.priors[name], free)
            log_prior += log_density
        if self.rho_name is not None:
            scales[self.rho_name] = np.tanh(nodes[:, -1])
            log_cosh = np.logaddexp(nodes[:, -1], -nodes[:, -1])
            log_prior -= 2 * self.priors[self.rho_name].arguments[0] * log_cosh
        return scales, log_prior

    def cross_products(self, scales: State) -> tuple[Floats, Floats]:
        """[X y]' V⁻¹ [X y] over all rows, and log det V."""
        of_determinant, of_adjugate = self.scale_products(scales)
        sums = np.empty((len(of_determinant), self.products.shape[1]))
        log_determinant = np.empty(len(sums))
        for block in blocks(len(sums), len(self.features)):
            determinants = of_determinant[block] @ self.features.T
            sums[block] = (1 / determinants) @ self.products
            log_determinant[block] = np.log(determinants) @ self.repeats
        packed = np.einsum("km,kme->ke", of_adjugate, sums.reshape(*of_adjugate.shape, -1))
        variance = self.sigma(scales) ** 2
        moments = packed[:, self.unpack] + self.projection.within / variance[:, None, None]
        return moments, log_determinant + self.within_rows * np.log(variance)

    def log_density(self, nodes: Floats) -> Floats:
        scales, log_prior = self.scales_at(nodes)
        moments, log_determinant = self.cross_products(scales)
        lower = cholesky(moments + self.prior_moments)
        unexplained = lower[:, -1, -1] ** 2
        return (
            log_prior - (log_determinant + unexplained) / 2 - log_diagonal_sum(lower[:, :-1, :-1])
        )

    def _fixed_effects(self, scales: State) -> tuple[Floats, Floats]:
        """The mean of δ given the scales, and a root S of its covariance S S'."""
        lower = cholesky(self.cross_products(scales)[0] + self.prior_moments)
        root = invert_lower(lower[:, :-1, :-1]).transpose(0, 2, 1)
        return np.einsum("kij,kj->ki", root, lower[:, -1, :-1]), root

    def _combined(self, centre: Floats, root: Floats, loadings: Floats) -> Normal:
        """Linear combinations of the user's means and coefficients, one for each row of weights."""
        on_delta = (loadings @ self.projection.rotation).T
        variance = ((root.transpose(0, 2, 1) @ on_delta) ** 2).sum(axis=1)
        return Normal(centre @ on_delta + loadings @ self.projection.origin, variance)

    def overall(self, nodes: Floats) -> dict[str, Conditional]:
        given = self._fixed_effects(self.scales_at(nodes)[0])
        loadings = self.standard.overall_loadings
        return {name: self._combined(*given, row[None]) for name, row in loadings.items()}

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        scales, _ = self.scales_at(nodes)
        centre, root = self._fixed_effects(scales)
        fixed = self._combined(centre, root, np.eye(len(self.fixed_names)))
        found: dict[str, Conditional] = {
            name: point(values, "correlation" if name == self.rho_name else "positive")
            for name, values in scales.items()
        }
        for position, name in enumerate(self.fixed_names):
            found[name] = Normal(fixed.mean[:, [position]], fixed.variance[:, [position]])
        return {name: found[name] for name in self.population}

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        scales, _ = self.scales_at(nodes)
        return self.units_given(scales, *self._fixed_effects(scales), units)

    def units_given(
        self, scales: State, centre: Floats, root: Floats, units: Ints
    ) -> dict[str, Conditional]:
        """Each term when δ is normal with this centre and root."""
        update, projection = self.update(scales, units), self.projection
        between = projection.between[units].transpose(1, 2, 0)
        residuals = [rows[-1] - centre @ rows[:-1] for rows in between]
        transposed = np.ascontiguousarray(root.transpose(0, 2, 1))
        spreads = [transposed @ rows[:-1] for rows in between]
        found: dict[str, Conditional] = {}
        for term, loading, gains, noise in zip(
            self.model.estimands,
            self.loadings(self.standard.traits.take(units)),
            update.gain,
            update.noise,
            strict=True,
        ):
            on_delta = (loading @ projection.rotation).T
            mean, sensitivity = centre @ on_delta, transposed @ on_delta
            for gain, residual, spread in zip(gains, residuals, spreads, strict=True):
                mean += gain * residual
                sensitivity -= gain[:, None] * spread
            variance = np.einsum("kpm,kpm->km", sensitivity, sensitivity) + sum(n**2 for n in noise)
            found[term.name] = Normal(mean + loading @ projection.origin, variance)
        return found

    def unit_statistics(self) -> Floats:
        triangle, between = self.projection.triangle, self.projection.between
        root, count = triangle[:, 0, 0], len(triangle)
        return np.column_stack([root, between[:, 0, -1] / root, between.reshape(count, -1)])

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        scales, _ = self.scales_at(nodes)
        centre, root = self._fixed_effects(scales)
        delta = centre + np.einsum("kij,kj->ki", root, rng.standard_normal(centre.shape))
        fixed = self.projection.origin + delta @ self.projection.rotation.T
        found = scales | dict(zip(self.fixed_names, fixed.T, strict=True))
        return {name: found[name] for name in self.population}

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        projection = self.projection
        return {
            "varying": len(self.model.estimands),
            "fixed": len(self.fixed_names),
            "designs": len(self.repeats),
            "repeats": self.repeats,
            "features": self.features,
            "products": self.products.T,
            "unpack": self.unpack.ravel() + 1,
            "within": projection.within,
            "within_rows": self.within_rows,
            "prior_moments": self.prior_moments,
            "origin": projection.origin,
            "rotation": projection.rotation,
            "estimates_sd": int(self.estimates_sd),
            "scale_prior": [for_stan(self.priors[name]) for name in self.positive_names],
            "log_typical": self.log_typical,
            "spots": len(spot),
            "spot_triangle": projection.triangle[spot].transpose(1, 0, 2),
            "spot_between": projection.between[spot].transpose(1, 0, 2),
        }

    def _expected_units(self, state: State, update: Update, units: Ints) -> list[Floats]:
        """By estimand, each unit's raw mean given all of the population's parameters."""
        projection, fixed = self.projection, stacked(state, self.fixed_names)
        between = projection.between[units].transpose(1, 2, 0)
        delta = projection.delta_of(fixed)
        residuals = [rows[-1] - delta @ rows[:-1] for rows in between]
        means = [state[name][:, None].repeat(len(units), axis=1) for name in self.mean_names]
        for mean, gains in zip(means, update.gain, strict=True):
            for gain, residual in zip(gains, residuals, strict=True):
                mean += gain * residual
        return means

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        update = self.update(state, units)
        effects = self._expected_units(state, update, units)
        normals = rng.standard_normal((len(effects), *effects[0].shape))
        for effect, noise in zip(effects, update.noise, strict=True):
            for factor, values in zip(noise, normals, strict=False):
                effect += factor * values
        return {each.name: e for each, e in zip(self.model.estimands, effects, strict=True)}

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        centre, root = self._fixed_effects(state)
        gap = self.projection.delta_of(stacked(state, self.fixed_names)) - centre
        found = -(np.linalg.solve(root, gap[..., None]) ** 2).sum(axis=(1, 2)) / 2
        found -= log_diagonal_sum(root)
        units = np.arange(self.data.group_count)
        update = self.update(state, units)
        parts = zip(effects.values(), self._expected_units(state, update, units), strict=True)
        # Undo `draw_raw`: the last estimand takes one normal, and each before it one more.
        normals: list[Floats] = []
        for (values, mean), (*shared, own) in reversed([*zip(parts, update.noise, strict=True)]):
            known = sum(factor * z for factor, z in zip(shared, normals, strict=True))
            normals.append((values - mean - known) / own)
            found -= (normals[-1] ** 2 / 2 + np.log(own)).sum(axis=1)
        return np.asarray(found)

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        scales, _ = self.scales_at(nodes)
        centre, root = self._fixed_effects(scales)
        found: dict[str, Conditional] = {}
        loadings = self.loadings(self.standard.traits_of(rows))
        for term, loading in zip(self.model.estimands, loadings, strict=True):
            centres = self._combined(centre, root, loading)
            found[term.name] = Normal(
                centres.mean, centres.variance + scales[term.spread][:, None] ** 2
            )
        return found
