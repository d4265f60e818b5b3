"""Random points for the integral over one level's effects, in units of its normal approximation.

They are a rank-1 lattice with a random shift, stretched by the logistic quantile function. That
makes the integral unbiased whatever its shape, so its error shows in the importance weights and
cannot hide. The integrand vanishes smoothly at the edges of the cube, where a lattice converges
fastest (Sloan and Joe 1994, Lattice Methods for Multiple Integration).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, Ints, Singles

_COUNTS = (3, 4, 5, 6, 8, 10, 13, 17, 21, 34, 55, 89, 144)
_LEAST_UNIFORM = 2.0**-25  # half of the step between them
_STRETCHES = (0.6, 0.75, 0.95, 1.2)  # 0.6 is nearest the normal; more points can use more


@dataclass(frozen=True)
class InnerRule:
    count: int
    generator: Ints
    stretch: float

    def point(self, number: int | Ints, shifts: Singles) -> tuple[Floats, Floats]:
        """And its log density. `shifts` are uniform, with shape (..., width, levels). Their
        logarithms are the dear part, and several times faster in single precision."""
        steps = number * self.generator[:, None] % self.count / self.count
        uniform = np.add(shifts, steps, dtype=np.float32)
        uniform -= uniform >= 1
        below, above = np.log(uniform + _LEAST_UNIFORM), np.log(1 - uniform)
        density = (below + above).sum(axis=-2, dtype=np.float64)
        point = np.multiply(self.stretch, below - above, dtype=np.float64)
        return point, density - len(self.generator) * np.log(self.stretch)


def _korobov(count: int, width: int) -> Ints:
    """The generator (1, a, a², …) whose lattice has the least weighted P₂ error."""
    generators = np.array([[pow(a, k, count) for k in range(width)] for a in range(1, count)])
    x = np.arange(count)[:, None, None] * generators % count / count
    errors = (1 + 0.3 * 2 * np.pi**2 * (x * x - x + 1 / 6)).prod(axis=2).sum(axis=0)
    return np.asarray(generators[errors.argmin()], dtype=np.int64)


def candidates(width: int) -> Iterator[list[InnerRule]]:
    """From the fewest points up, the rules of each size."""
    for count in _COUNTS:
        generator = _korobov(count, width)
        yield [InnerRule(count, generator, stretch) for stretch in _STRETCHES]
