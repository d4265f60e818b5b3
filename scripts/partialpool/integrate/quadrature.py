"""Integration over up to four coordinates: lattices are refined until two in a row agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats
from partialpool.integrate.conditionals import Point
from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.lattice import Frame, Lattice, TooManyNodesError, grow
from partialpool.integrate.modes import Mode
from partialpool.results import Accuracy, Quadrature

# Maps a rule to the means and sds of the quantities that it must get right.
Watch = Callable[[Quadrature], tuple[Floats, Floats]]

MOST_NODES = 600_000
_ENOUGH_NODES = 150_000
_NOISE = 1e-3  # below this, an error that has stopped falling is the density's own


def tolerance(dimensions: int) -> float:
    """Wanted of the coarser lattice, in posterior sds. The finer one does far better."""
    return 3e-7 if dimensions <= 2 else 1e-4


def discrepancy(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> float:
    """The largest difference between two sets of means and sds, in sds. NaN marks no moment."""
    with np.errstate(all="ignore"):
        unit = np.where(np.isnan(second[1]), np.abs(second[0]), second[1])
        # A mean near 1e9 is stored only to 1e-7, whatever the rule.
        differences = np.abs(np.subtract(first, second)) - 4 * np.spacing(np.abs(second[0]))
        return float(np.nanmax(differences / unit, initial=0))


@dataclass(frozen=True)
class RefinedLattice:
    fine: Lattice
    coarse: Lattice
    error: float
    wanted: float

    @property
    def rule(self) -> Quadrature:
        return self.fine.rule

    @property
    def cheaper_rule(self) -> Quadrature:
        return self.coarse.rule if self.error <= self.wanted else self.rule

    def cdf_of(self, quantity: Point) -> Callable[[Floats], Floats]:
        return self.fine.cdf_of(quantity)

    @property
    def check_rule(self) -> Quadrature:
        return self.coarse.rule

    def cdf_error(self, at_check_rule: Point, x: Floats, found: Floats) -> float:
        """The coarser lattice's, unless what the finer one cannot resolve bounds it lower."""
        difference = np.abs(self.coarse.cdf_of(at_check_rule)(x) - found).max()
        return float(min(difference, _coarseness(self.fine).max() / np.pi))

    def accuracy(self, error: float, cdf_error: float) -> Accuracy:
        count = len(self.rule.weights)
        return Accuracy("quadrature", count, max(error, self.error), cdf_error, self.fine.edge_mass)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.fine.draw(count, rng)


def _coarseness(lattice: Lattice) -> Floats:
    """For each axis, the error that the lattice would have at twice its step.

    The even and the odd nodes are each such a lattice, so their difference measures it.
    """
    rule = lattice.rule
    deviations = rule.nodes - rule.weights @ rule.nodes
    spread = np.sqrt(rule.weights @ deviations**2).clip(1e-300)
    tests = np.column_stack([np.ones(len(deviations)), deviations / spread / 3])
    signs = 1 - 2 * (lattice.indices % 2)
    return np.asarray(np.linalg.norm((signs.T * rule.weights) @ tests, axis=1))


def _whitening(covariance: Floats) -> Floats:
    """The matrix that maps the lattice's axes to the coordinates.

    It is diagonal unless the coordinates are strongly correlated. A scale's long tail runs along
    its own axis, and a lattice that is not aligned with that axis would need many more nodes.
    """
    conditional = np.diag(np.linalg.inv(covariance)) ** -0.5
    if (conditional**2 / np.diag(covariance)).min() > 0.3:
        return np.diag(np.sqrt(conditional * np.sqrt(np.diag(covariance))))
    return np.linalg.cholesky(covariance).astype(np.float64)


def integrate(
    density: LogDensity,
    modes: list[Mode],
    tilts: Floats | None = None,
    watch: Watch | None = None,
    wanted: float | None = None,
    most: int = MOST_NODES,
) -> RefinedLattice:
    size = len(modes[0].position)
    wanted = wanted or tolerance(size)
    tilts = np.zeros((2, size)) if tilts is None else tilts
    drop = 30.0 if wanted < 1e-5 else 16.0 if wanted < 1e-2 else 10.0
    factor = _whitening(modes[0].covariance)

    def attempt(steps: Floats) -> tuple[Lattice, tuple[Floats, Floats]]:
        frame = Frame(modes[0].position, factor, steps)
        lattice = grow(density, frame, modes, tilts, drop, MOST_NODES)
        nodes, weights = lattice.rule.nodes, lattice.rule.weights
        mean = weights @ nodes
        sd = np.sqrt(weights @ (nodes - mean) ** 2)
        watched = watch(lattice.rule) if watch else (np.empty(0), np.empty(0))
        return lattice, (np.append(mean, watched[0]), np.append(sd, watched[1]))

    # One dimension affords small steps, which an outlying group's conditional needs. In any, the
    # first step must land a node on the narrowest peak.
    steps = np.full(size, 0.25 if size == 1 else 1.0)
    for mode in modes[1:]:
        inverse = np.linalg.inv(factor)
        stretch = np.hypot(1, inverse @ (mode.position - modes[0].position) / 3)
        steps = np.minimum(
            steps, 2 * np.sqrt(np.diag(inverse @ mode.covariance @ inverse.T)) / stretch
        )
    fine, summary = attempt(steps)
    coarse, error = fine, np.inf
    for _ in range(14):
        # Errors fall like exp(−c/step), so the error at one step is the square of that at two.
        needed = np.log(_coarseness(fine).clip(1e-300, 1) / 2) / np.log(np.sqrt(wanted) / 2)
        shrink = 0.85 if np.isinf(error) else np.clip(np.log(error) / np.log(wanted), 0.7, 0.85)
        factors = needed.clip(0.5, shrink)
        if len(fine.indices) / factors.prod() > most:
            break
        try:
            finer, refined = attempt(fine.frame.steps * factors)
        except TooManyNodesError:
            break
        before, error = (
            error,
            max(discrepancy(summary, refined), abs(finer.log_mass - fine.log_mass)),
        )
        coarse, fine, summary = fine, finer, refined
        large = len(fine.indices) > _ENOUGH_NODES
        if error <= wanted or (error < _NOISE and (error > before / 2 or large)):
            break
    return RefinedLattice(fine, coarse, error, wanted)
