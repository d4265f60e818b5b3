"""A line per group: the intercept varies, and at most one slope."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.gaussian.core import LinearGaussian, Update
from partialpool.integrate.condensing import BOX, on_log_scale
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.priors.density import positive_log_density


class VaryingLine(LinearGaussian):
    design_tolerance = 2e-8

    def __init__(self, data: Design, model: Model) -> None:
        super().__init__(data, model)
        # Far from the data, intercepts and slopes lie on a thin curved ridge. The coordinates then
        # describe Σ at x's mean, unless a bound on the intercept's sd would cut across them.
        level, slope_sd = self.projection.rough_scales
        far = abs(self.projection.shift) * slope_sd > 8 * level
        unbounded = self.priors[self.scale_names[0]].bounds == (0, np.inf)
        self.pivot = self.projection.shift if self.rho_name and far and unbounded else 0.0

    def scales_at(self, nodes: Floats) -> tuple[State, Floats]:
        scales, log_prior = super().scales_at(nodes)
        if not (self.pivot and self.rho_name):
            return scales, log_prior
        level, slope = (scales[name] for name in self.scale_names)
        shared = scales[self.rho_name] * level - self.pivot * slope
        sd = np.hypot(shared, level / np.cosh(nodes[:, -1]))
        prior, (eta,) = self.priors[self.scale_names[0]], self.priors[self.rho_name].arguments
        log_prior += positive_log_density(prior, sd) - positive_log_density(prior, level)
        log_prior += 2 * eta * np.log(level / sd)  # the Jacobian, and the change in ρ's prior
        return scales | {self.scale_names[0]: sd, self.rho_name: shared / sd}, log_prior

    def _correlation(self, scales: State) -> tuple[Floats, Floats]:
        """ρ and 1 − ρ²."""
        rho = scales[self.rho_name] if self.rho_name else np.zeros_like(self.sigma(scales))
        return rho, (1 - rho) * (1 + rho)

    def _covariance(self, scales: State) -> tuple[Floats, Floats, Floats, Floats]:
        """Σ carried to x's mean: the level's variance, the covariance, the slope's, and det Σ."""
        level, slope = (scales[name] for name in self.scale_names)
        rho, unshared = self._correlation(scales)
        along = rho * level + self.projection.shift * slope
        own = unshared * level**2
        return along**2 + own, along * slope, slope**2, own * slope**2

    def determinant_features(self, triangle: Floats) -> Floats:
        a, b, c = triangle[:, 0, 0], triangle[:, 0, 1], triangle[:, 1, 1]
        return np.column_stack([np.ones(len(a)), a**2, 2 * a * b, b**2 + c**2, (a * c) ** 2])

    def design_places(self, triangle: Floats) -> Floats:
        """The size, the variance of x, and its mean in units of the least sd in its box."""
        a, b, c = triangle[:, 0, 0], triangle[:, 0, 1], triangle[:, 1, 1]
        typical = np.linalg.norm(c) / np.linalg.norm(a) or 1.0
        variance = on_log_scale((c / a / typical) ** 2)
        unit = typical * np.exp(np.pi / 2 * BOX * (np.rint(variance / BOX) - 0.5))
        with np.errstate(all="ignore"):
            return np.column_stack([on_log_scale((a / np.median(a)) ** 2), variance, b / a / unit])

    def adjugate_pairs(
        self, triangle: Floats, between: Floats
    ) -> list[list[tuple[Floats, Floats]]]:
        a, b, c = triangle[:, 0, :1], triangle[:, 0, 1:], triangle[:, 1, 1:]
        first, second = between[:, 0], between[:, 1]
        level, slope = c * first - b * second, a * second  # adj(R) D
        return [
            [(first, first), (second, second)],
            [(slope, slope)],
            [(-level, slope), (-slope, level)],
            [(level, level)],
        ]

    def scale_products(self, scales: State) -> tuple[Floats, Floats]:
        *entries, determinant = self._covariance(scales)
        variance = self.sigma(scales) ** 2
        linear = np.column_stack([variance, *entries])
        return np.column_stack([variance[:, None] * linear, determinant]), linear

    def update(self, scales: State, units: Ints) -> Update:
        triangle = self.projection.triangle[units]
        a, b, c = triangle[:, 0, 0], triangle[:, 0, 1], triangle[:, 1, 1]
        products = self.scale_products(scales)[0]
        inverse = 1 / (products @ self.determinant_features(triangle).T)
        variance, shift = self.sigma(scales)[:, None] ** 2, self.projection.shift

        def combined(*features: Floats | float) -> Floats:
            """Σ features × (σ² Σ₀₀, σ² Σ₀₁, σ² Σ₁₁, det Σ), over det V."""
            return np.asarray(
                (products[:, 1:] @ np.array(np.broadcast_arrays(*features))) * inverse
            )

        # Gain = Σ R' V⁻¹. The user's intercept is the level at x's mean, less shift × slope.
        intercept_gain = [
            combined(a, b - shift * a, -shift * b, a * c * c),
            combined(0, c, -shift * c, -a * c * (b + shift * a)),
        ]
        slope_gain = [combined(0, a, b, 0), combined(0, 0, c, a * a * c)]
        slope_share = combined(0, 0, 1, a * a)
        slope_sd = np.sqrt(variance * slope_share)
        with_slope = combined(0, 1, -shift, -a * (b + shift * a)) / slope_share * slope_sd
        own = np.sqrt(variance * products[:, -1:] * inverse / slope_share)
        return Update([intercept_gain, slope_gain], [[with_slope, own], [slope_sd]])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        return super().stan_data(spot) | {
            "shift": self.projection.shift,
            "pivot": self.pivot,
            "correlated": int(self.rho_name is not None),
            "rho_prior": list(self.priors[self.rho_name].arguments) if self.rho_name else [],
        }


build = VaryingLine
