"""The other estimators with three levels. A group is predicted with its parent's other groups."""

from typing import Self

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.compare.estimators.conjugate import ConjugateCounts, Population, Proportions, Rates
from partialpool.compare.estimators.count_laws import below_at_random_level
from partialpool.compare.estimators.protocol import Prediction
from partialpool.engines.latent.core import Natural
from partialpool.engines.latent.nested_beta import NestedBeta
from partialpool.engines.latent.nested_gamma import NestedGamma
from partialpool.integrate.effect_integral import grid_effects, integrate_effects

# Taking a group out reweights its parent's grid. Below this effective share of the grid's weight,
# the parent's effect is integrated again.
_ENOUGH_OVERLAP = 0.4
_GRID_POINTS = 20


class NestedCounts(ConjugateCounts):
    engine: NestedBeta | NestedGamma

    def _strength(self, at: Natural) -> Floats:
        return at.scales[self.engine.scale_names[0]]

    def population(self, nodes: Floats) -> Population:
        at = self.engine.natural(nodes)
        return Population(self._strength(at), at.fixed, at.log_prior)

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        """A group's is towards its parent, and a parent's towards the population."""
        at, (region, cell) = self.engine.natural(nodes), self.engine.region_and_cell(units)
        level = at.fixed[:, :1] + at.located.effect_mean[:, region]
        worth = self.worth(level, at.fixed[:, 1:], np.maximum(cell, 0))
        of_parent = (at.located.effect_sd[:, region] / at.tau[:, None]) ** 2
        of_group = 1 / (1 + worth / self._strength(at)[:, None])
        return {"theta": np.where(cell < 0, of_parent, of_group)}

    def _reweighted(self, at: Natural, groups: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """Log scores, the parent's levels and weights without each group, and the overlap."""
        grid = self.engine.effect_grid(at, self.engine.region[groups])
        levels = at.fixed[:, :1, None] + grid.effects.transpose(0, 2, 1)
        before = grid.weights.transpose(0, 2, 1)
        log_masses = self.law(self._strength(at), at.fixed[:, 1:], groups).log_mass(levels)
        log_weights = np.log(before) - log_masses
        top = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(log_weights - top)
        total = weights.sum(axis=1, keepdims=True)
        weights /= total
        overlap = 1 / (weights**2 / before).sum(axis=1)
        return -(top + np.log(total))[:, 0], levels, weights, overlap

    def _afresh(self, at: Natural, groups: Ints) -> tuple[Floats, Floats, Floats]:
        """The same from two integrals: over the parent with the group, and without it."""
        regions, tau = self.engine.region[groups], at.tau
        whole, cost = self.engine.region_likelihood(at, regions)

        def others(nodes: Ints, effects: Floats) -> Floats:
            law = self.law(self._strength(at)[nodes], at.fixed[nodes, 1:], groups)
            return whole(nodes, effects) - law.log_mass(at.fixed[nodes, :1, None] + effects)

        rough = at.located.rough(regions)
        with_group = integrate_effects(whole, tau, *rough, cost)
        rest = integrate_effects(others, tau, with_group.mean, with_group.sd, cost)
        grid = grid_effects(others, tau, rest, cost)
        levels = at.fixed[:, :1, None] + grid.effects.transpose(0, 2, 1)
        return with_group.log_mass - rest.log_mass, levels, grid.weights.transpose(0, 2, 1)

    def predict(self, source: Self, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        log_score = np.empty((len(nodes), len(groups)))
        below = np.full((*log_score.shape, 1), np.nan)
        for k in blocks(len(nodes), _GRID_POINTS * len(groups) + len(self.size)):
            at = source.engine.natural(nodes[k])
            scores, levels, weights, overlap = self._reweighted(at, groups)
            served = (overlap > _ENOUGH_OVERLAP).all(axis=0)
            parts = [(served, scores[:, served], levels[..., served], weights[..., served])]
            if not served.all():
                parts.append((~served, *self._afresh(at, groups[~served])))
            for chosen, scores, levels, weights in parts:
                log_score[k, chosen] = scores
                if tails and chosen.any():
                    law = self.law(self._strength(at), at.fixed[:, 1:], groups[chosen])
                    below[k, chosen, 0] = below_at_random_level(law, levels, weights, scores)
        return Prediction(log_score, below)


class NestedBetaEstimators(NestedCounts, Proportions):
    def __init__(self, engine: NestedBeta) -> None:
        self.engine = engine
        super().__init__(engine.successes, engine.trials, *engine.proper_priors(["mu"]))
        self.cost *= 3 * _GRID_POINTS


class NestedGammaEstimators(NestedCounts, Rates):
    def __init__(self, engine: NestedGamma) -> None:
        self.engine = engine
        super().__init__(engine.counts, engine.proper_priors(engine.fixed_names))
        self.cost *= 3 * _GRID_POINTS
