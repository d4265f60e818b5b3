"""A normal effect on the logit or log scale for each level of the outermost factor.

Those levels are called regions here; with one factor they are the groups themselves. Given the
hyperparameters the regions are independent, so each effect is one numerical integral.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.engines.approximation import Approximation, Located
from partialpool.engines.base import BaseEngine
from partialpool.integrate.conditionals import Conditional, point
from partialpool.integrate.effect_integral import (
    EffectGrid,
    LogLikelihood,
    grid_effects,
    integrate_effects,
    log_normal,
)
from partialpool.integrate.modes import Coordinate
from partialpool.model.draws import LATENT, State, coefficient_names
from partialpool.model.priors.density import (
    location_log_density,
    location_moments,
    positive_parameter,
)
from partialpool.model.priors.grammar import Prior


@dataclass(frozen=True)
class Natural:
    """The hyperparameters at K nodes."""

    scales: State
    located: Located
    log_prior: Floats
    tau: Floats  # the sd of the regions' effects

    @property
    def fixed(self) -> Floats:
        return self.located.fixed


class LatentEffects(BaseEngine):
    """Coordinates: the log of each scale, tau last, then the standardised fixed effects."""

    width = 30
    long_tails = False  # whether the regions' effects have exponential tails, not normal ones

    def _arrange(self, approximation: Approximation, typical: dict[str, float], terms: int) -> None:
        """`typical` has rough values of the scales, and `terms` counts the likelihood's."""
        self.approximation = approximation
        self.scale_names, self.log_typical = list(typical), np.log(list(typical.values()))
        self.fixed_names = [next(iter(self.priors)), *coefficient_names(self.data)]
        self.fixed_priors = self._fixed_priors()
        self.location_prior = location_moments(self.fixed_priors)
        self.population = tuple(self.priors)
        self.latent_count = self.region_count = len(approximation.members.lengths)
        last = self.scale_names[-1]
        power = 1 if last == "tau" else 2  # a concentration or shape goes as τ⁻²
        self.coordinates = (
            *(Coordinate(name, scan=12, is_scale=True) for name in self.scale_names[:-1]),
            Coordinate(last, scan=5 * power, far=7 * power, is_scale=True),
            *(Coordinate(name, is_location=True) for name in self.fixed_names),
        )
        self.cost = 13 * terms

    def _fixed_priors(self) -> list[Prior]:
        return [self.priors[name] for name in self.fixed_names]

    def _tau(self, scales: State) -> Floats:
        return scales["tau"]

    def _dispersion(self, scales: State) -> Floats:
        """What `Working.inflation` multiplies."""
        return np.zeros_like(self._tau(scales))

    def bend(self, regions: Ints) -> Floats:
        """The range of effects within which each region's likelihood bends."""
        return np.ones(len(regions))

    @abstractmethod
    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        """The part of these regions' log likelihood that their effects move, and its terms."""

    @abstractmethod
    def _effect_free(self, at: Natural) -> Floats:
        """The rest of the log likelihood, over all regions."""

    def natural(self, nodes: Floats) -> Natural:
        scales, log_prior = {}, np.zeros(len(nodes))
        for axis, name in enumerate(self.scale_names):
            free = nodes[:, axis] + self.log_typical[axis]
            scales[name], log_density = positive_parameter(self.priors[name], free)
            log_prior += log_density
        standard, tau = nodes[:, len(scales) :], self._tau(scales)
        located = self.approximation.locate(self._dispersion(scales), tau**2, standard)
        log_prior += located.log_jacobian + location_log_density(self.location_prior, located.fixed)
        return Natural(scales, located, log_prior, tau)

    def log_density(self, nodes: Floats, finer: int = 0) -> Floats:
        at = self.natural(nodes)
        regions = np.arange(self.region_count)
        (likelihood, cost), bend = self.region_likelihood(at, regions), self.bend(regions)
        rough = at.located.effect_mean, at.located.effect_sd
        effects = integrate_effects(likelihood, at.tau, *rough, cost, finer, bend)
        return np.asarray(at.log_prior + self._effect_free(at) + effects.log_mass.sum(axis=1))

    def density_error(self, nodes: Floats) -> Floats:
        return self.log_density(nodes) - self.log_density(nodes, finer=1)

    def latent_log_density(self, nodes: Floats, regions: Ints, effects: Floats) -> Floats:
        at = self.natural(nodes)
        likelihood, cost = self.region_likelihood(at, regions)
        tau, rough = at.tau, at.located.rough(regions)
        posterior = integrate_effects(likelihood, tau, *rough, cost, bend=self.bend(regions))
        integrand = likelihood(np.arange(len(nodes)), effects) + log_normal(effects, tau)
        return integrand - posterior.log_mass[:, None]

    def _log_density_of_latent(self, nodes: Floats, effects: Floats) -> Floats:
        """Of all the effects, with shape (nodes, regions), given the nodes."""
        each = self.latent_log_density(nodes, np.arange(self.region_count), effects[:, None])
        return np.asarray(each.sum(axis=(1, 2)))

    def effect_grid(self, at: Natural, regions: Ints) -> EffectGrid:
        distinct, position = np.unique(regions, return_inverse=True)
        likelihood, cost = self.region_likelihood(at, distinct)
        tau, rough, bend = at.tau, at.located.rough(distinct), self.bend(distinct)
        posterior = integrate_effects(likelihood, tau, *rough, cost, bend=bend)
        grid = grid_effects(likelihood, tau, posterior, cost, bend, self.long_tails)
        return grid.columns(position)

    def values_at(self, nodes: Floats) -> State:
        """The scales and the fixed effects."""
        parts = []
        for block in blocks(len(nodes), self.approximation.working.rows.size):
            at = self.natural(nodes[block])
            parts.append(np.column_stack([*at.scales.values(), at.fixed]))
        return dict(zip(self.scale_names + self.fixed_names, np.vstack(parts).T, strict=True))

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        values = self.values_at(nodes)
        return {
            name: point(values[name], "positive" if name in self.scale_names else "real")
            for name in self.population
        }

    def _draw_latent(self, at: Natural, rng: np.random.Generator) -> Floats:
        return self.effect_grid(at, np.arange(self.region_count)).draw(rng)

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        with np.errstate(over="ignore", under="ignore"):
            effects = [
                self._draw_latent(self.natural(nodes[block]), rng)
                for block in blocks(len(nodes), self.latent_count * self.width + self.cost // 13)
            ]
        return super().draw_state(nodes, rng) | {LATENT: np.vstack(effects)}
