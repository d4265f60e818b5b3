"""Hierarchies with a normal effect on the logit or log scale, which has no closed form."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.engines.approximation import Approximation, Located
from partialpool.engines.base import BaseEngine, coefficient_names
from partialpool.engines.protocol import LATENT, Coordinate, Effects, State
from partialpool.integrate.conditionals import Conditional, point
from partialpool.integrate.effect_integral import (
    EffectGrid,
    LogLikelihood,
    grid_effects,
    integrate_effects,
)
from partialpool.model.design import Cases, Design
from partialpool.model.priors.density import for_stan, location_log_density, positive_parameter
from partialpool.ragged import Ragged, sets_of
from partialpool.special import bounded_exp


@dataclass(frozen=True)
class Natural:
    """The hyperparameters at K nodes."""

    scales: State
    located: Located
    log_prior: Floats

    @property
    def fixed(self) -> Floats:
        return self.located.fixed


def softplus_sums(sets: Ragged, odds: Floats, weights: Floats | None, effects: Floats) -> Floats:
    """By set, Σ weights × log(1 + odds × exp(effect)): the costly part of both likelihoods."""
    terms = sets.spread(bounded_exp(effects))
    terms *= odds[:, None]
    if weights is not None:
        np.log1p(terms, out=terms)
        terms *= weights[..., None, :]
        return sets.total(terms)
    # Logarithms are the dear part, so one serves a run of terms unless their product overflows.
    terms += 1
    starts, first_run = sets.runs
    with np.errstate(over="ignore"):
        products = np.multiply.reduceat(terms, starts, axis=-1)
    if np.isinf(products).any():
        return sets.total(np.log(terms))
    return np.add.reduceat(np.log(products), first_run, axis=-1)


class LatentEffects(BaseEngine):
    """Coordinates: the log of each scale, tau last, then the standardised fixed effects."""

    width = 30

    def _arrange(self, approximation: Approximation, typical: dict[str, float], terms: int) -> None:
        """`typical` has rough values of the scales, and `terms` counts the likelihood's."""
        self.approximation = approximation
        self.scale_names, self.log_typical = list(typical), np.log(list(typical.values()))
        self.fixed_names = ["mu", *coefficient_names(self.data)]
        self.fixed_priors = [self.priors[name] for name in self.fixed_names]
        self.population = tuple(self.priors)
        self.latent_count = len(approximation.members.lengths)
        self.coordinates = (
            *(Coordinate(name, scan=12, is_scale=True) for name in self.scale_names[:-1]),
            Coordinate("tau", scan=5, far=7, is_scale=True),
            *(Coordinate(name, is_location=True) for name in self.fixed_names),
        )
        self.cost = 13 * terms

    def _dispersion(self, scales: State) -> Floats:
        """What `Working.inflation` multiplies."""
        return np.zeros_like(scales["tau"])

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
        standard = nodes[:, len(scales) :]
        located = self.approximation.locate(self._dispersion(scales), scales["tau"] ** 2, standard)
        log_prior += located.log_jacobian + location_log_density(self.fixed_priors, located.fixed)
        return Natural(scales, located, log_prior)

    def log_density(self, nodes: Floats, finer: int = 0) -> Floats:
        at = self.natural(nodes)
        likelihood, cost = self.region_likelihood(at, np.arange(self.latent_count))
        rough = at.located.effect_mean, at.located.effect_sd
        effects = integrate_effects(likelihood, at.scales["tau"], *rough, cost, finer)
        return np.asarray(at.log_prior + self._effect_free(at) + effects.log_mass.sum(axis=1))

    def density_error(self, nodes: Floats) -> Floats:
        return self.log_density(nodes) - self.log_density(nodes, finer=1)

    def effect_grid(self, at: Natural, regions: Ints) -> EffectGrid:
        distinct, position = np.unique(regions, return_inverse=True)
        likelihood, cost = self.region_likelihood(at, distinct)
        rough = at.located.effect_mean[:, distinct], at.located.effect_sd[:, distinct]
        posterior = integrate_effects(likelihood, at.scales["tau"], *rough, cost)
        return grid_effects(likelihood, at.scales["tau"], posterior, cost).columns(position)

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        parts = []
        for block in blocks(len(nodes), self.approximation.working.rows.size):
            at = self.natural(nodes[block])
            parts.append(np.column_stack([*at.scales.values(), at.fixed]))
        values = dict(zip(self.scale_names + self.fixed_names, np.vstack(parts).T, strict=True))
        return {
            name: point(values[name], "positive" if name in self.scale_names else "real")
            for name in self.population
        }

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        regions = np.arange(self.latent_count)
        with np.errstate(over="ignore", under="ignore"):
            effects = [
                self.effect_grid(self.natural(nodes[block]), regions).draw(rng)
                for block in blocks(len(nodes), self.latent_count * self.width + self.cost // 13)
            ]
        return super().draw_state(nodes, rng) | {LATENT: np.vstack(effects)}


class NestedEffects(LatentEffects):
    """Conjugate cells within regions. A region is treated as a cell with no data and no noise."""

    width = 60
    _CERTAIN = 1e14  # the concentration or shape that stands for a region itself

    @cached_property
    def region(self) -> Ints:
        """By cell."""
        assert self.data.parent is not None
        return self.data.parent

    @cached_property
    def members(self) -> Ragged:
        return sets_of(self.region)

    def region_and_cell(self, units: Ints) -> tuple[Ints, Ints]:
        """Each unit's region, and its cell or −1."""
        cell = np.maximum(units - self.latent_count, -1)
        return np.where(cell < 0, units, self.region[cell]), cell

    def _statistics(self, outcome: Floats, size: Floats) -> Floats:
        region, members = self.region, self.members
        outcome, size = (np.append(members.total(v[members.items]), v) for v in (outcome, size))
        place = np.append(-1 - np.arange(self.latent_count), region)
        return np.column_stack([size, outcome / np.where(size > 0, size, 1), place])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        approximation, (region, cell) = self.approximation, self.region_and_cell(spot)
        return approximation.for_stan(self.fixed_priors) | {
            "regions": self.latent_count,
            "region": approximation.region + 1,
            "by_region": approximation.members.items + 1,
            "region_start": approximation.members.starts_for_stan(),
            "scale_prior": [for_stan(self.priors[name]) for name in self.scale_names],
            "log_typical": self.log_typical,
            "spots": len(spot),
            "spot_region": region + 1,
            "spot_cell": np.cumsum(cell >= 0) * (cell >= 0),
        }

    def _cells_among(self, units: Ints) -> Ints:
        return units[units >= self.latent_count] - self.latent_count

    @abstractmethod
    def _unlink(self, level: Floats) -> Floats: ...

    @abstractmethod
    def _draw_cells(
        self, state: State, level: Floats, cell: Ints, rng: np.random.Generator
    ) -> Floats:
        """Rates given their regions' levels on the link scale. Cell −1 has no data."""

    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        region, cell = self.region_and_cell(units)
        level = state["mu"][:, None] + state[LATENT][:, region]
        return {
            "theta": np.where(
                cell < 0, self._unlink(level), self._draw_cells(state, level, cell, rng)
            )
        }

    def typical(self, state: State, units: Ints) -> Effects:
        return {"theta": self._unlink(state["mu"][:, None])}

    def draw_unseen(self, state: State, rows: Design, rng: np.random.Generator) -> Effects:
        unseen = Cases.unseen(rows)
        return self.draw_cases(state, unseen, rng)

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        known = cases.known_parent
        assert known is not None
        effects = state["tau"][:, None] * rng.standard_normal((len(state["tau"]), len(known)))
        if (known >= 0).any():
            effects[:, known >= 0] = state[LATENT][:, known[known >= 0]]
        level = state["mu"][:, None] + effects
        cells = self._draw_cells(state, level[:, cases.rows.parent], cases.known_group, rng)
        return {"theta": np.hstack([self._unlink(level), cells])}
