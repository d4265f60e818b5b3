"""Overdispersed rows in groups within regions: one numerical integral inside another.

At each point of a region's rule, every one of its groups is integrated out around that point.
"""

import math
from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.approximation import Approximation
from partialpool.engines.latent.core import Natural
from partialpool.engines.latent.dispersed import DispersedGroups
from partialpool.engines.latent.nested import draw_raw_cases
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.effect_integral import (
    EffectGrid,
    EffectPosterior,
    LogLikelihood,
    grid_effects,
    log_normal,
)
from partialpool.integrate.gridded import Compound, GriddedComponents
from partialpool.model.design import Cases
from partialpool.model.draws import LATENT, Effects, State
from partialpool.model.populations import draw_new_groups
from partialpool.ragged import sets_of

_INNER_POINTS = 15  # typically
_NO_NOISE = 1e-7  # a region is treated as a group that differs from it by this little


class DispersedNested(DispersedGroups):
    width = 1200

    def _lay_out(self, rough: Approximation, dispersion: float) -> None:
        """The rough fit's variance is shared equally between the two levels."""
        assert self.data.parent is not None
        self.region, half = self.data.parent, rough.variance / 2
        working = replace(rough.working, inflation=rough.working.information)
        nested = Approximation(rough.origin, working, self.region, sets_of(self.region), half, half)
        typical = {"dispersion": dispersion, self.spread_name: self.unit_variance / half}
        terms = 3 * self.rows.cost + 8 * _INNER_POINTS * self.data.group_count
        self._arrange(nested, typical | {"tau": math.sqrt(half)}, terms)
        self.latent_count += self.data.group_count

    def _tau(self, scales: State) -> Floats:
        return scales["tau"]

    def _dispersion(self, scales: State) -> Floats:
        return np.square(self.level_sd(scales[self.spread_name]))

    def _groups_given(
        self, at: Natural, nodes: Ints, groups: Ints, effects: Floats
    ) -> tuple[LogLikelihood, Floats, EffectPosterior]:
        """The groups' deviations, given regions' effects of shape (nodes, points, groups)."""
        fixed, spread = at.fixed[nodes], at.scales[self.spread_name][nodes]
        given = at.scales["dispersion"][nodes], spread, fixed[:, 1:], fixed[:, :1, None] + effects
        return self.integrate_groups(groups, *given)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        sets = self.approximation.members.select(regions)

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            spread = sets.spread(effects)
            found = self._groups_given(at, nodes, sets.items, spread)[2]
            return sets.total(found.log_mass.reshape(spread.shape))

        return likelihood, len(sets.items)

    def _grids(self, at: Natural, groups: Ints, effects: Floats) -> EffectGrid:
        """Over the points and groups of `effects` along one axis."""
        likelihood, sd, found = self._groups_given(at, np.arange(len(effects)), groups, effects)
        return grid_effects(likelihood, sd, found, effects[0].size, long_tails=True)

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at, group = self.natural(nodes), np.maximum(units - self.region_count, 0)
        is_region = units < self.region_count
        outer = self.effect_grid(at, np.where(is_region, units, self.region[group]))
        points = outer.effects.shape[2]
        inner = self._grids(at, group, outer.effects.transpose(0, 2, 1))
        inner = inner.columns(np.arange(points * len(units)).reshape(points, -1).T.ravel())
        centres = at.fixed[:, :1, None] + outer.effects + self.log_factors(at, units)
        scale = np.where(is_region, _NO_NOISE, 1).repeat(points)[:, None]
        linked = centres.reshape(len(nodes), -1, 1) + scale * self.capped(inner.effects)
        components = GriddedComponents(inner, linked, self.likelihood.support, points)
        return {"theta": Compound(outer, components)}

    def _draw_latent(self, at: Natural, rng: np.random.Generator) -> Floats:
        regions, groups = super()._draw_latent(at, rng), np.arange(len(self.region))
        return np.hstack(
            [regions, self._grids(at, groups, regions[:, None, self.region]).draw(rng)]
        )

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        levels = self.likelihood.link(effects["theta"]) - state["mu"][:, None]
        regions, groups = np.hsplit(levels, [self.region_count])
        above, everyone = regions[:, None, self.region], np.arange(len(self.region))
        at, all_nodes = self.natural(nodes), np.arange(len(nodes))
        likelihood, sd, found = self._groups_given(at, all_nodes, everyone, above)
        deviations = groups[:, None] - above
        integrand = likelihood(all_nodes, deviations) + log_normal(deviations, sd)
        of_groups = (integrand[:, 0] - found.log_mass).sum(axis=1)
        of_groups += self.log_jacobian(effects["theta"][:, self.region_count :])
        return np.asarray(self._log_density_of_latent(nodes, regions) + of_groups)

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        group, latent = units - self.region_count, state[LATENT]
        above = latent[:, self.region[group.clip(0)]] * (group >= 0)
        return {"theta": self.likelihood.mean(state["mu"][:, None] + above + latent[:, units])}

    def _draw_raw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        def draw_groups(levels: Floats) -> Floats:
            centre, seen = {"theta": self.likelihood.mean(levels)}, cases.known_group >= 0
            rates = draw_new_groups(self.model, state, centre, len(seen), rng)["theta"]
            if seen.any():
                units = self.region_count + cases.known_group[seen]
                rates[:, seen] = self.draw_raw(state, units, rng)["theta"]
            return rates

        return draw_raw_cases(self.model, state, cases, draw_groups, rng)

    def unit_statistics(self) -> Floats:
        size, rate, _ = super().unit_statistics().T
        outcome, size = (np.append(np.bincount(self.region, v), v) for v in (size * rate, size))
        return np.column_stack([size, outcome / np.where(size > 0, size, 1), np.arange(len(size))])
