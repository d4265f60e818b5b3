"""The hierarchy's point estimates, with which groups' own figures are adjusted."""

from partialpool.families.evidence.protocol import Estimates
from partialpool.inference.results import Solution


def point_estimates(solution: Solution) -> Estimates:
    """Medians, which exist under every prior."""
    population = solution.tables.population
    return dict(zip(population["parameter"], population["q50"], strict=True))
