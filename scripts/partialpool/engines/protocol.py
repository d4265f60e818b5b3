"""What inference, figures and the report may ask of a family.

Shapes: K nodes or n draws run along the first axis, and M units along the second. A unit is a row
label of groups.csv: a group or, with three levels, a parent (parents come first).
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints
from partialpool.integrate.conditionals import Conditional
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.priors.grammar import Prior

# Joint draws: every parameter of population.csv by name, each of shape (n,). A family whose effects
# have no closed form also keeps them here, under LATENT, with shape (n, effects).
State = dict[str, Floats]
LATENT = "latent effects"

# Values of each group parameter, by name, with shape (n, M).
Effects = dict[str, Floats]


@dataclass(frozen=True)
class Coordinate:
    """One unbounded axis along which the hyperparameters are integrated."""

    parameter: str  # the hyperparameter that moves most along it
    scan: float = 0.0  # how far from 0 to search for further modes
    far: float = 30.0  # a distance from the mode at which the tail has its final slope
    is_scale: bool = False
    is_location: bool = False  # a mean or coefficient, standardised given the scales


class Engine(Protocol):
    """A hierarchy bound to one data set and its priors."""

    data: Design
    model: Model
    priors: dict[str, Prior]  # every prior as numbers, by the parameter's full name
    population: tuple[str, ...]  # the parameters of population.csv
    coordinates: tuple[Coordinate, ...]
    cost: int  # roughly, the terms that one evaluation of the density sums
    width: int  # roughly, the numbers that `conditional` holds for each node and unit
    spot_limit: int  # how many units the Stan program can afford to draw itself
    latent_count: int  # effects with no closed form, which Stan samples: those of the first units
    draw_block: int  # draws × units that `draw_units` is best asked for at once

    @property
    def units(self) -> pd.DataFrame:
        """The label columns of groups.csv: `group`, then `level` and `parent` for three levels."""

    # The analytic route. `nodes` has shape (K, coordinates).

    def log_density(self, nodes: Floats) -> Floats:
        """The log marginal posterior on the coordinates, up to a constant."""

    def density_error(self, nodes: Floats) -> Floats:
        """The error of `log_density` from integrals that it computes numerically."""

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        """Each parameter of population.csv given the node, with shape (K, 1)."""

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        """Each term given the node and the data, with shape (K, M)."""

    def unit_statistics(self) -> Floats:
        """A row per unit. Equal rows have equal posteriors. Column 0 grows with the unit's data,
        and column 1 with its estimate."""

    @property
    def unit_kinds(self) -> tuple[Ints, Ints]:
        """One unit for each distinct row of `unit_statistics`, and every unit's kind."""

    def draw_state(self, nodes: Floats, rng: np.random.Generator) -> State:
        """One draw per node of whatever `log_density` integrates out, groups aside."""

    # The Stan route.

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        """The program's data. It draws the `spot` units itself."""

    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        """Posterior draws of these units. Calls with one state are draws from one joint."""

    # Simulation and prediction.

    def typical(self, state: State, units: Ints) -> Effects:
        """The centre of the population that each unit belongs to, broadcastable to (n, M)."""

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        """Each term of the groups of `rows`, all unseen, given the node; None if no closed form."""

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        """Effects for the units of `cases.rows`: posterior draws for those seen, and draws from
        the population for the others. With three levels, parents come first."""

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        """An outcome for each row, with shape (n, rows), given the effects of its units."""
