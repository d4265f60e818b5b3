"""What all engines do alike."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from partialpool.arrays import BLOCK, Floats, Ints, distinct_rows
from partialpool.engines.protocol import Effects, State
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.priors.choice import choose_priors
from partialpool.model.priors.grammar import Prior


def coefficient_names(data: Design) -> list[str]:
    return [f"coef[{covariate.name}]" for covariate in data.covariates]


def row_sizes(model: Model, state: State, rows: Design) -> Floats:
    """What the likelihood takes beside a row's mean: trials, exposure or a measurement's sd."""
    if model.likelihood.is_count:
        return rows.size
    if "sigma" in state:
        return state["sigma"][:, None]
    return rows.se if rows.se is not None else np.full(rows.row_count, model.known_sd)


def stacked(state: State, names: list[str]) -> Floats:
    """These parameters side by side, with shape (n, len(names))."""
    count = len(next(iter(state.values())))
    return np.array([state[name] for name in names]).reshape(len(names), count).T


class BaseEngine(ABC):
    population: tuple[str, ...]
    coordinates: tuple[Coordinate, ...]
    cost: int
    width = 1
    spot_limit = 50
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

    @abstractmethod
    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects: ...

    @abstractmethod
    def draw_unseen(self, state: State, rows: Design, rng: np.random.Generator) -> Effects:
        """Effects from the population, for every group of `rows`."""

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        return None

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        effects = self.draw_unseen(state, cases.rows, rng)
        seen = cases.known_group >= 0
        if seen.any():
            for name, values in self.draw_units(state, cases.known_group[seen], rng).items():
                effects[name][:, seen] = values
        return effects

    def latent_log_density(self, nodes: Floats, regions: Ints, effects: Floats) -> Floats:
        return np.empty((*effects.shape[:2], 0))

    @abstractmethod
    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats: ...

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        means = self.row_means(state, effects, rows)
        return self.model.likelihood.draw(means, row_sizes(self.model, state, rows), rng)
