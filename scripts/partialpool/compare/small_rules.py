"""Other quadrature rules for a posterior: small ones that share its moments, and a denser one."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.special import softmax

from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.lattice import Lattice
from partialpool.integrate.matching import match
from partialpool.results import Quadrature

_MOST_NODES = 100


def affordable_degree(dimensions: int) -> int:
    fitting = [n for n in range(2, 8) if comb(dimensions + n, n) <= _MOST_NODES]
    return max(fitting, default=2 if dimensions <= 20 else 1)


def small_rule(
    rule: Quadrature, degree: int, along_axes: int, rng: np.random.Generator
) -> Quadrature:
    """Exact for polynomials of `degree`, and of degree `along_axes` in any one coordinate."""
    # Many rules qualify. Shuffling makes two of them err in different ways.
    order = rng.permutation(np.flatnonzero(rule.weights > 1e-14))
    nodes, weights = rule.nodes[order], rule.weights[order]
    deviations = nodes - weights @ nodes
    standard = np.arcsinh(deviations / np.sqrt(weights @ deviations**2) / 4).T
    padded = np.vstack([np.ones(len(nodes)), standard])
    choices = combinations_with_replacement(range(len(padded)), degree)
    features = [padded[list(choice)].prod(axis=0) for choice in choices]
    features += [values**n for values in standard for n in range(degree + 1, along_axes + 1)]
    chosen, found = match(weights, np.array(features))
    return Quadrature(nodes[chosen], found)


def denser_rule(density: LogDensity, lattice: Lattice, copies: int) -> Quadrature:
    """Copies of a lattice, shifted by fractions of a step, for an integrand that is nearly a step.

    `copies` is a power of 2, so that each odd stride visits every fraction.
    """
    strides = 2 * np.arange(lattice.indices.shape[1]) + 1
    shifts = np.outer(np.arange(copies), strides) % copies / copies
    places = (lattice.indices + shifts[:, None]).reshape(-1, len(strides))
    nodes = lattice.frame.nodes(places)
    return Quadrature(nodes, softmax(density(nodes) + lattice.frame.log_volume(places)))
