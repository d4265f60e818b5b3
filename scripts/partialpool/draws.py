"""How many joint draws a summary gets: all that it can afford."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.draws import LATENT, State

_MOST_VALUES = 20_000_000  # draws × quantities, unless that leaves too few draws
_FEWEST_DRAWS = 500
_CHEAP_VALUES = 400_000  # up to here the state is gone through again, with fresh group draws
_MOST_PASSES = 10
_ENOUGH_DRAWS = 16_000  # they give a probability a standard error of 0.004 at most


def draw_count(state: State) -> int:
    return len(next(iter(state.values())))


def part_of(state: State, draws: slice) -> State:
    return {name: values[draws] for name, values in state.items()}


def resized(state: State, count: int) -> State:
    """`count` draws, spread over the chains. A state that has fewer is repeated."""
    held = draw_count(state)
    if count > held:
        return {name: values[np.arange(count) % held] for name, values in state.items()}
    step = held // count
    return part_of(state, slice(0, step * count, step))


def cheap_passes(state: State, quantities: int) -> int:
    return min(max(_CHEAP_VALUES // (draw_count(state) * quantities), 1), _MOST_PASSES)


def affordable(state: State, quantities: int) -> State:
    copied = state[LATENT].shape[1] if LATENT in state else 0  # with each pass
    held, passes = draw_count(state), cheap_passes(state, max(quantities, copied))
    # A fit that Stan gave fewer draws, such as a value of `by`, gets fewer passes too.
    passes = min(passes, max(held // 1000, _ENOUGH_DRAWS // held))
    return resized(state, min(passes * held, max(_FEWEST_DRAWS, _MOST_VALUES // quantities)))


def thinned(state: State, quantities: int) -> State:
    """With no more draws than it can afford, and never repeated: itself, if it can afford all."""
    count = max(_FEWEST_DRAWS, _MOST_VALUES // quantities)
    return resized(state, count) if count < draw_count(state) else state


def above(differences: Floats) -> Floats:
    """By column, the number of positive draws. A tie counts half."""
    return np.asarray((len(differences) + np.sign(differences).sum(axis=0)) / 2)
