"""The hierarchy's point estimates, with which groups' own figures are adjusted."""

from partialpool.compare.estimators.protocol import Estimates
from partialpool.results import Solution


def point_estimates(solution: Solution) -> Estimates:
    """Medians, which exist under every prior."""
    population = solution.tables.population
    return dict(zip(population["parameter"], population["q50"], strict=True))
