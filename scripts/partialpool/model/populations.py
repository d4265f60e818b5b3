"""Drawing new groups from a model's population."""

import numpy as np

from partialpool.model.description import Model
from partialpool.model.draws import Effects, State

_TINY = 1e-300


def draw_new_groups(
    model: Model, state: State, centre: Effects, count: int, rng: np.random.Generator
) -> Effects:
    """Raw effects of `count` groups for each draw. `centre` is broadcastable to that shape."""
    term, (name, mean) = model.groups, next(iter(centre.items()))
    size = (len(mean), count)
    if term.population == "beta":
        shapes = np.maximum(state["concentration"][:, None] * np.array([mean, 1 - mean]), _TINY)
        return {name: rng.beta(shapes[0], shapes[1], size)}
    if term.population == "gamma":
        shape = state["shape"][:, None]
        return {name: rng.gamma(shape, mean / shape, size)}
    standard = rng.standard_normal((len(centre), *size))
    if model.slopes and term.correlated:
        rho = state[f"rho[{','.join(term.columns)}]"][:, None]
        standard[1] = rho * standard[0] + np.sqrt((1 - rho) * (1 + rho)) * standard[1]
    return {
        estimand.name: centre[estimand.name] + state[estimand.spread][:, None] * values
        for estimand, values in zip(model.estimands, standard, strict=False)
    }
