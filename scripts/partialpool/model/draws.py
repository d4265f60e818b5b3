"""Joint draws of a model's parameters. The n draws run along the first axis."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.design import Design

# Every parameter of the population by name, each of shape (n,). An engine whose effects have no
# closed form also keeps them here, under LATENT, with shape (n, effects).
State = dict[str, Floats]
LATENT = "latent effects"

# Values of each estimand, by name, with shape (n, units).
Effects = dict[str, Floats]


def coefficient_names(data: Design) -> list[str]:
    return [f"coef[{covariate.name}]" for covariate in data.covariates]


def stacked(state: State, names: list[str]) -> Floats:
    """These parameters side by side, with shape (n, len(names))."""
    count = len(next(iter(state.values()), [0]))
    return np.array([state[name] for name in names]).reshape(len(names), count).T


def coefficients_of(state: State, data: Design) -> Floats:
    return stacked(state, coefficient_names(data))
