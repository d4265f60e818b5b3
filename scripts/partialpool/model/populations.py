"""A model's population of groups: draws from it, and its density."""

import numpy as np
from scipy.special import expit

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.model.draws import Effects, State
from partialpool.special import LARGEST_EXPONENT, gamma_constant

# What population.csv gives beside the parameters that take a prior.
DERIVED = {"beta": ("alpha", "beta", "between_sd"), "gamma": ("between_sd",)}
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


def log_density_on_link_scale(
    population: str, strength: Floats, centre: Floats, u: Floats
) -> Floats:
    """Of a beta or gamma rate whose logit or log is `u` above that of the population's mean.

    With g(a) = a log a − a − log Γ(a), and written so that a large strength keeps its digits:

        gamma, shape a:                  g(a) − a (eᵘ − 1 − u)
        beta, concentration κ, mean m:   g(κm) + g(κ(1−m)) − g(κ) − κ (log(1 + m (eᵘ − 1)) − m u)
    """
    if population == "gamma":
        growth = np.expm1(np.minimum(u, LARGEST_EXPONENT))
        return np.asarray(gamma_constant(strength) - strength * (growth - u))
    mean, rest = expit(centre), expit(-centre)
    shapes = (np.maximum(strength * share, _TINY) for share in (mean, rest))
    constant = sum(map(gamma_constant, shapes)) - gamma_constant(strength)
    # The same for the rarer outcome, whose share has the more digits.
    share, u = np.minimum(mean, rest), np.where(mean < rest, u, -u)
    # Where eᵘ would overflow, the logarithm has become a straight line of slope 1.
    near = np.minimum(u, LARGEST_EXPONENT)
    log_growth = np.log1p(share * np.expm1(near)) + (u - near)
    return np.asarray(constant - strength * (log_growth - share * u))


def parameters_of(population: str, level: Floats, strength: Floats) -> State:
    """A beta or gamma population's rows of population.csv, from the logit or log of its mean."""
    if population == "gamma":
        rate = np.exp(level)
        return {"rate": rate, "shape": strength, "between_sd": rate / np.sqrt(strength)}
    rate, rest = expit(level), expit(-level)
    found = {"rate": rate, "concentration": strength, "alpha": strength * rate}
    return found | {"beta": strength * rest, "between_sd": np.sqrt(rate * rest / (strength + 1))}
