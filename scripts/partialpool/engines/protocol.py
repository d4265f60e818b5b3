"""What inference, figures and the report may ask of an engine.

Shapes: K nodes or n draws run along the first axis, and M units along the second. A unit is a row
label of groups.csv: a group or, with three levels, a parent (parents come first).
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.evaluation import LogDensity, in_blocks
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.draws import Effects, State
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import Standard


class Meanings(Protocol):
    def overall(self, state: State) -> State:
        """The rows that population.csv has beside the model's parameters."""

    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats: ...


class AnyEngine(Protocol):
    """A hierarchy bound to one data set and its priors. A formula's is `multilevel.core`."""

    data: Design
    model: Model
    priors: dict[str, Prior]  # every prior as numbers, by the parameter's full name
    population: tuple[str, ...]  # the parameters of population.csv, but for the overall values
    coordinates: tuple[Coordinate, ...]
    cost: int  # roughly, the terms that one evaluation of the density sums
    draw_block: int  # draws × units that `draw_units` is best asked for at once

    @property
    def standard(self) -> Meanings: ...

    @property
    def panels(self) -> Sequence[AnyEngine]:
        """The engine as each factor of a formula sees it. Any other is its own only panel."""

    @property
    def units(self) -> pd.DataFrame:
        """The label columns of groups.csv: `group`, then `level` and `parent` for three levels."""

    def log_density(self, nodes: Floats) -> Floats:
        """The log marginal posterior on the coordinates, up to a constant."""

    def unit_statistics(self) -> Floats:
        """A row per unit. Equal rows have equal posteriors. Column 0 grows with the unit's data,
        and column 1 with its estimate."""

    @property
    def unit_kinds(self) -> tuple[Ints, Ints]:
        """One unit for each distinct row of `unit_statistics`, and every unit's kind."""

    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        """Posterior draws of these units, as published. Calls with one state are of one joint."""

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        """Effects for the units of `cases.rows`: posterior draws for those seen, and draws from
        the population for the others. With three levels, parents come first."""

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        """An outcome for each row, with shape (n, rows), given the effects of its units."""

    def simulated(self, state: State, effects: Effects, rng: np.random.Generator) -> Design:
        """The engine's own rows with new results, from one draw."""


class Engine(AnyEngine, Protocol):
    """One that is written for a single factor, or for two with counts."""

    standard: Standard  # turns raw effects into the published ones
    affordable: float  # nodes × terms that come to some seconds' work
    width: int  # roughly, the numbers that `conditional` holds for each node and unit
    latent_count: int  # effects with no closed form, which Stan samples: those of the first units

    # The analytic route. `nodes` has shape (K, coordinates).

    def density_error(self, nodes: Floats) -> Floats:
        """The error of `log_density` from integrals that it computes numerically."""

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        """Each parameter of population.csv given the node, with shape (K, 1)."""

    def overall(self, nodes: Floats) -> dict[str, Conditional]:
        """The other rows of population.csv, likewise."""

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        """Each term given the node and the data, with shape (K, M)."""

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        """One draw per node of whatever `log_density` integrates out, groups aside."""

    # The audit of the rows.

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        """The log density, given each node and the data, of all that `log_density` integrates out.

        `effects` are raw, and of every unit. A parent counts on the link scale. Constants may be
        left out.
        """

    def latent_log_density(self, nodes: Floats, regions: Ints, effects: Floats) -> Floats:
        """The normalised log posterior of latent effects, of shape (K, points, regions)."""

    # The Stan route.

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        """The program's data. It draws the `spot` units itself."""

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        """Posterior draws of these units' raw effects, which is what the Stan programs draw."""

    # Simulation and prediction.

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        """Each term of the groups of `rows`, all unseen, given the node; None if no closed form."""


def log_density_of(engine: AnyEngine, cores: int = 1) -> LogDensity:
    # Integrals over effects are most of the cost, and cut their nodes into smaller blocks.
    width = engine.cost // 13 if getattr(engine, "latent_count", 0) else engine.cost
    return in_blocks(engine.log_density, width, cores)
