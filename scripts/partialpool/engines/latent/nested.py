"""Groups with beta or gamma rates, called cells here, within regions that have normal effects."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.latent.core import LatentEffects
from partialpool.integrate.conditionals import Beta, Gamma
from partialpool.model.description import Model
from partialpool.model.design import Cases
from partialpool.model.draws import LATENT, Effects, State
from partialpool.model.priors.density import for_stan
from partialpool.ragged import Ragged, sets_of


def draw_raw_cases(
    model: Model,
    state: State,
    cases: Cases,
    draw_groups: Callable[[Floats], Floats],
    rng: np.random.Generator,
) -> Effects:
    """The cases' regions, then their groups, which `draw_groups` draws given those levels."""
    known = cases.known_parent
    assert known is not None
    effects = state["tau"][:, None] * rng.standard_normal((len(state["tau"]), len(known)))
    if (known >= 0).any():
        effects[:, known >= 0] = state[LATENT][:, known[known >= 0]]
    level = state["mu"][:, None] + effects
    groups = draw_groups(level[:, cases.rows.parent])
    return {"theta": np.hstack([model.likelihood.mean(level), groups])}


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
    def _cells(self, state: State, level: Floats, cell: Ints) -> Beta | Gamma:
        """The cells' rates, given their regions' levels on the link scale. Cell −1 has no data."""

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        regions, cells = np.hsplit(effects["theta"], [self.latent_count])
        level = self.model.likelihood.link(regions)
        given_regions = self._cells(state, level[:, self.region], np.arange(len(self.region)))
        of_regions = self._log_density_of_latent(nodes, level - state["mu"][:, None])
        return np.asarray(of_regions + given_regions.log_density(cells).sum(axis=1))

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        region, cell = self.region_and_cell(units)
        level = state["mu"][:, None] + state[LATENT][:, region]
        return {
            "theta": np.where(
                cell < 0,
                self.model.likelihood.mean(level),
                self._cells(state, level, cell).draw(rng),
            )
        }

    def _draw_raw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        def draw_groups(levels: Floats) -> Floats:
            return self._cells(state, levels, cases.known_group).draw(rng)

        return draw_raw_cases(self.model, state, cases, draw_groups, rng)
