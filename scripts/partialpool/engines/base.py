"""What all engines do alike."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import BLOCK, Floats, Ints, distinct_rows
from partialpool.engines.protocol import AnyEngine
from partialpool.integrate.conditionals import Conditional, point
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.draws import Effects, State
from partialpool.model.populations import draw_new_groups
from partialpool.model.priors.choice import choose_priors
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import Standard


def row_sizes(model: Model, state: State, rows: Design) -> Floats:
    """What the likelihood takes beside a row's mean: trials, exposure or a measurement's sd."""
    if not model.has_sd and rows.arms is None:
        return rows.size
    if "sigma" in state:
        return (
            state["sigma"][:, None]
            if rows.se is None
            else np.hypot(state["sigma"][:, None], rows.se)
        )
    return rows.se if rows.se is not None else np.full(rows.row_count, model.known_sd)


class DrawsOutcomes:
    """Simulation, which is the same for every engine once it has its effects."""

    def draw_outcomes(
        self: AnyEngine, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        means = self.standard.row_means(state, effects, rows)
        return self.model.likelihood_at(state).draw(means, row_sizes(self.model, state, rows), rng)

    def simulated(
        self: AnyEngine, state: State, effects: Effects, rng: np.random.Generator
    ) -> Design:
        return replace(self.data, outcome=self.draw_outcomes(state, effects, self.data, rng)[0])


class BaseEngine(DrawsOutcomes, ABC):
    population: tuple[str, ...]
    coordinates: tuple[Coordinate, ...]
    standard: Standard
    cost: int
    affordable = 4e9
    width = 1
    latent_count = 0
    draw_block = BLOCK

    def __init__(self, data: Design, model: Model, default_priors: dict[str, Prior]) -> None:
        self.data = data
        self.model = model
        self.default_priors = default_priors
        self.priors = choose_priors(default_priors, model)

    def proper_priors(self, names: list[str]) -> list[Prior]:
        """The priors of these parameters, with the default standing in for an improper one."""
        return [(self.priors if self.priors[n].proper else self.default_priors)[n] for n in names]

    @property
    def panels(self) -> list[Any]:
        return [self]

    @cached_property
    def units(self) -> pd.DataFrame:
        data = self.data
        if data.parent is None:
            return pd.DataFrame({"group": data.labels})
        parents = data.parent_labels
        return pd.DataFrame(
            {
                "group": parents + data.labels,
                "level": [1] * len(parents) + [2] * data.group_count,
                "parent": [""] * len(parents) + [parents[parent] for parent in data.parent],
            }
        )

    @abstractmethod
    def unit_statistics(self) -> Floats: ...

    @cached_property
    def unit_kinds(self) -> tuple[Ints, Ints]:
        return distinct_rows(*self.unit_statistics().T)

    def density_error(self, nodes: Floats) -> Floats:
        return np.zeros(len(nodes))

    @abstractmethod
    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]: ...

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        return {name: value.mean[:, 0] for name, value in self.hyperparameters(nodes).items()}

    def overall(self, nodes: Floats) -> dict[str, Conditional]:
        state = {name: value.mean[:, 0] for name, value in self.hyperparameters(nodes).items()}
        support = self.model.likelihood.support
        return {name: point(v, support) for name, v in self.standard.overall(state).items()}

    @abstractmethod
    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects: ...

    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        raw = self.draw_raw(state, units, rng)
        return self.standard.publish(state, raw, self.standard.traits.take(units))

    def _draw_raw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        seen = cases.known_group >= 0
        raw = draw_new_groups(self.model, state, self.standard.centre(state), len(seen), rng)
        if seen.any():
            for name, values in self.draw_raw(state, cases.known_group[seen], rng).items():
                raw[name][:, seen] = values
        return raw

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        raw = self._draw_raw_cases(state, cases, rng)
        return self.standard.publish(state, raw, self.standard.traits_of(cases.rows))

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        return None

    def latent_log_density(self, nodes: Floats, regions: Ints, effects: Floats) -> Floats:
        return np.empty((*effects.shape[:2], 0))
