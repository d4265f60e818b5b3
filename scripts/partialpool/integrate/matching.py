"""Sparse positive weights that give some functions of the nodes the means that they have now."""

from collections.abc import Iterator

import numpy as np
lazy from scipy.optimize import nnls

from partialpool.arrays import Floats, Ints

_CANDIDATES = 2500  # nodes offered to one least-squares problem


def matches(weights: Floats, features: Floats) -> Iterator[Floats]:
    """Sparse positive weights, each on other nodes, that give every feature the mean it has now."""
    root = np.sqrt(weights)
    scaled = features * root
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True).clip(1e-300)
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    kept = values > 1e-14 * values[-1]
    basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ scaled
    # Candidates are spread in proportion to their leverage, so rare far nodes get their turn.
    leverage = np.linalg.norm(basis, axis=0)
    merit = leverage**2 / kept.sum() + weights
    while np.count_nonzero(merit):
        cumulative = np.cumsum(merit)
        picks = (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES * cumulative[-1]
        everything = len(weights) <= _CANDIDATES
        chosen = np.flatnonzero(merit) if everything else np.unique(cumulative.searchsorted(picks))
        columns = basis[:, chosen] / leverage[chosen]
        found = np.zeros(len(weights))
        found[chosen] = nnls(columns, basis @ root, maxiter=50 * len(chosen))[0] / leverage[chosen]
        yield found * root / (found @ root)
        merit[found > 0] = 0


def match(weights: Floats, features: Floats) -> tuple[Ints, Floats]:
    """A few nodes, and positive weights on them, that give every feature the mean it has now."""
    found = next(matches(weights, features))
    return np.flatnonzero(found), found[found > 0]
