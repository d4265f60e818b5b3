"""Formulas for measurements: given the scales, all effects and coefficients integrate out."""

import math
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.engines.multilevel.core import Defaults, Multilevel, WeightedDraws
from partialpool.engines.multilevel.elimination import Elimination, draw_nest
from partialpool.engines.multilevel.layout import Moments
from partialpool.engines.multilevel.scales import Values
from partialpool.engines.multilevel.sparse_crossing import Crossing, SparseElimination, crossing_of
from partialpool.errors import UserError
from partialpool.integrate.modes import Coordinate, Mode
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.priors.centring import constant_columns
from partialpool.model.priors.grammar import Prior

_LOCATION_WIDTH = 10  # of the coefficients' default priors, in sds of the outcome
_SCANNED_UP_TO = 20_000  # effects times dense columns; more data leave a scale one mode
# The sums of squares lose twice as many digits as the residual sd is smaller than the outcome's.
_LEAST_SD = 1e-5
_MOST_INFORMATION = 1e14  # of a level's rows on its effect, as a multiple of the population's


class GaussianFormula(Multilevel):
    def __init__(self, data: Design, model: Model) -> None:
        assert data.coding
        y = model.likelihood.link(data.outcome) - (0 if data.offset is None else data.offset)
        self.estimates_sd = data.se is None and model.known_sd is None
        self.variances = (
            np.full(len(y), (model.known_sd or 1.0) ** 2) if data.se is None else data.se**2
        )
        self.noise = 0.0 if self.estimates_sd else 1 / float(np.median(1 / self.variances))
        level = float(y.mean()) if constant_columns(data.coding, data.coding.fixed) else 0.0
        spread = math.sqrt(np.mean((y - level) ** 2) + self.noise)
        if np.ptp(y) == 0 and self.estimates_sd:
            raise UserError("The outcome has one value throughout, so there is nothing to model.")
        # A few estimates can agree by chance, so their prior spread is at least 2 standard errors.
        between = math.sqrt(spread**2 + 3 * self.noise)
        own = (
            {"sigma": Prior("student_t", (3, 0, between))}
            if self.estimates_sd or model.dispersed
            else {}
        )
        rough = dict.fromkeys(own, between / 2)
        super().__init__(
            data, model, data, Defaults(level, _LOCATION_WIDTH * spread, between, own, rough)
        )
        fit = y @ self.layout.fixed / len(y)  # taken out, so that no large mean costs digits
        self.origin, self.residuals = self.rotation @ fit, y - self.layout.fixed @ fit
        self.prior = self.prior_moments(np.empty(0))
        if model.dispersed:
            self.cost += len(y) * len(self.layout.dense)

    def _scale_coordinate(self, data: Design) -> Coordinate:
        sizes = sorted(len(factor.labels) for factor in data.factors)
        is_small = sizes[-1] * (1 + sum(sizes[:-1])) < _SCANNED_UP_TO
        return Coordinate("", scan=6 * is_small, far=8, is_scale=True)

    @cached_property
    def modes(self) -> list[Mode]:
        found = super().modes
        sd = self._sd(self.scales.at(found[0].position[None]))[0]
        if (
            self.estimates_sd
            and not sd
            > _LEAST_SD * np.sqrt(np.mean(self.residuals**2))
            + 1e-13 * np.abs(self.layout.fixed @ np.linalg.solve(self.rotation, self.origin)).max()
        ):
            raise UserError(
                "The model fits every row exactly or nearly so, and the data cannot identify a "
                "residual sd. Check that the outcome is not a group average or computed from the "
                "predictors."
            )
        return found

    def sites(self) -> tuple[Floats, Floats]:
        return 1 / self.variances, self.residuals / self.variances

    @cached_property
    def _moments(self) -> Moments:
        weights, shifts = self.sites()
        return self.layout.moments(weights[None], shifts[None])

    def _sd(self, values: Values) -> Floats:
        return values.own[:, 0] if self.estimates_sd else np.ones(len(values.own))

    def _weights(self, values: Values) -> Floats:
        """When sigma is a spread beyond the standard errors."""
        return 1 / (self.variances + values.own**2)

    def _given(self, values: Values) -> tuple[Moments, list[Floats]]:
        roots = [root / self._sd(values)[:, None, None] for root in values.roots]
        if not self.model.dispersed:
            return self._moments, roots
        weights = self._weights(values)
        return self.layout.moments(weights, weights * self.residuals), roots

    @cached_property
    def _crossing(self) -> Crossing | None:
        return None if self.model.dispersed else crossing_of(self.layout, self._moments)

    def approximation(self, values: Values) -> Elimination:
        given = self.layout, *self._given(values), self._sd(values), self.prior
        return SparseElimination(*given, self._crossing) if self._crossing else Elimination(*given)

    @cached_property
    def _squares(self) -> float:
        return float(self.residuals**2 @ (1 / self.variances))

    def log_marginal(self, values: Values, elimination: Elimination) -> Floats:
        """The log likelihood of the scales."""
        if not self.model.dispersed:
            return np.asarray(
                elimination.log_integral(self._squares)
                - len(self.residuals) * np.log(elimination.sd)
            )
        weights = self._weights(values)
        return np.asarray(
            elimination.log_integral(weights @ self.residuals**2) + np.log(weights).sum(axis=1) / 2
        )

    @cached_property
    def _information(self) -> list[Floats]:
        """By term and column: the most that one level has, for a residual sd of 1."""
        return [
            sum_by(term.index, term.columns**2 / self.variances[:, None], term.levels).max(axis=0)
            for term in self.layout.terms
        ]

    def _log_prior(self, values: Values) -> Floats:
        """−∞ where an sd is so large that elimination has no digits left. The posterior has nothing
        there, but rounding could make up a peak."""
        pairs = zip(values.roots, self._information, strict=True)
        largest = sum((root**2).sum(axis=2) @ information for root, information in pairs)
        return np.where(
            largest < _MOST_INFORMATION * self._sd(values) ** 2, values.log_prior, -np.inf
        )

    def log_density(self, nodes: Floats) -> Floats:
        values = self.scales.at(nodes)
        return self._log_prior(values) + self.log_marginal(values, self.approximation(values))

    def weighted_draws(self, nodes: Floats, each: int, rng: np.random.Generator) -> WeightedDraws:
        values = self.scales.at(nodes)
        elimination = self.approximation(values)
        noise = rng.standard_normal((len(nodes), each, self.layout.size))
        volume = elimination.log_pivots - self.log_root_determinants(values)
        volume -= self.layout.fixed.shape[1] * np.log(elimination.sd)
        return WeightedDraws(
            self.state_of(values, elimination.draw(noise)[0]),
            (self._log_prior(values) + self.log_marginal(values, elimination)).repeat(each),
            (volume[:, None] - (noise**2).sum(axis=2) / 2).ravel(),
        )

    def completed(self, nodes: Floats, dense: Floats, rng: np.random.Generator) -> Floats:
        """A whole vector for each node, with the nested effects drawn given these dense ones."""
        values = self.scales.at(nodes)
        noise = rng.standard_normal((len(nodes), self.layout.size)) * self._sd(values)[:, None]
        return draw_nest(self.layout, *self._given(values), dense, noise)

    def residual_variance(self, state: State) -> Floats | float:
        """With standard errors it is a typical row's, so that the factors' shares sum to an I²."""
        return state["sigma"] ** 2 + self.noise if "sigma" in state else self.noise


build = GaussianFormula
