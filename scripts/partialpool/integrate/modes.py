"""The peaks of a density that is cheapest to evaluate at many points at once."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Bools, Floats
from partialpool.errors import UserError
from partialpool.integrate.evaluation import LogDensity

_STENCIL = 0.1  # in conditional sds: wide enough that rounding noise does not matter
_LONGEST_STEP = 3.0
_WIDEST = 5.0  # sd that stands in for a direction with no curvature
_MANY_LOCATIONS = 16
_RELEVANT = 35.0  # how far below the highest peak another may lie


@dataclass(frozen=True)
class Coordinate:
    """One unbounded axis along which the hyperparameters are integrated."""

    parameter: str  # the hyperparameter that moves most along it
    scan: float = 0.0  # how far from 0 to search for further modes
    far: float = 30.0  # a distance from the mode at which the tail has its final slope
    is_scale: bool = False
    is_location: bool = False  # a mean or coefficient, standardised given the scales


@dataclass(frozen=True)
class Mode:
    position: Floats
    height: float
    covariance: Floats


def uncoupled(coordinates: tuple[Coordinate, ...]) -> Bools:
    """Standardised locations hardly depend on each other. If there are many, measuring that would
    be most of the search for a peak."""
    is_location = np.array([coordinate.is_location for coordinate in coordinates])
    return np.asarray(is_location & (is_location.sum() >= _MANY_LOCATIONS))


def _local_shape(
    density: LogDensity, at: Floats, steps: Floats, apart: Bools | bool
) -> tuple[float, Floats, Floats]:
    """Height, gradient and negative Hessian, the last two in units of `steps`."""
    size = len(at)
    axes = np.diag(steps)
    first, second = np.nonzero(np.triu(~np.outer(apart, apart) * np.ones((size, size)), 1))
    both = axes[first] + axes[second]
    values = density(at + np.vstack([np.zeros(size), axes, -axes, both]))
    height = float(values[0])
    with np.errstate(invalid="ignore"):
        up, down, crossed = np.split(values[1:] - height, [size, 2 * size])
        curvature = np.diag(-(up + down))
        curvature[first, second] = curvature[second, first] = up[first] + up[second] - crossed
        return height, (up - down) / 2, curvature


def climb(
    density: LogDensity,
    start: Floats,
    limits: Floats | None = None,
    precision: float = 1.0,
    apart: Bools | bool = False,
) -> Mode:
    """Newton's method, with differences that follow the density's own scale.

    `limits` has the lowest and highest value of each coordinate. The peak is found to about
    0.03 sds times `precision`. The coordinates that are `apart` are taken to be uncorrelated.
    """
    at, steps = start, np.full(len(start), 0.02)
    covariance = np.eye(len(start))
    lengths = np.array([2, 1, 0.5, 0.2, 0.05, 0.01])
    for _ in range(100):
        height, gradient, curvature = _local_shape(density, at, steps, apart)
        if not np.isfinite(curvature).all():
            break
        values, vectors = np.linalg.eigh(curvature)
        flattest = ((vectors * steps[:, None]) ** 2).sum(axis=0) / _WIDEST**2
        inverse = (vectors / np.maximum(np.abs(values), flattest)) @ vectors.T
        covariance = inverse * np.outer(steps, steps)
        move = steps * (inverse @ gradient)
        widths = steps / np.sqrt(np.maximum(np.abs(np.diag(curvature)), steps**2))
        fitting = _STENCIL * np.sqrt(precision) * widths
        fitting = np.clip(fitting, steps / 30, steps * 5)
        scaled = bool(np.all(np.abs(np.log(fitting / steps)) < 1))
        steps = fitting
        if scaled and gradient @ inverse @ gradient < 1e-3 * precision**2:
            break
        move *= min(1.0, _LONGEST_STEP / max(np.abs(move).max(), 1e-300))
        candidates = at + lengths[:, None] * move
        if limits is not None:
            candidates = candidates.clip(*limits.T)
        heights = density(candidates)
        if heights.max() > height + 1e-9:
            at, height = candidates[heights.argmax()], float(heights.max())
        elif scaled:
            break
    return Mode(at, height, covariance)


def _scan(density: LogDensity, through: Floats, axis: int, reach: float) -> tuple[Floats, Floats]:
    """The local maxima along one axis, and their heights."""
    offsets = np.arange(-reach, reach + 0.25, 0.5)
    points = np.tile(through, (len(offsets), 1))
    points[:, axis] += offsets
    heights = density(points)
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    peaks = (heights > padded[:-2]) & (heights >= padded[2:])
    return points[peaks], heights[peaks]


def find_modes(
    density: LogDensity, coordinates: tuple[Coordinate, ...], start: Floats | None = None
) -> list[Mode]:
    """Every peak that matters, the highest first. Each scale is scanned over its whole range."""
    at = np.zeros(len(coordinates)) if start is None else start
    scanned = [(axis, c.scan) for axis, c in enumerate(coordinates) if c.scan]
    for axis, reach in scanned:
        points, heights = _scan(density, at, axis, reach)
        if len(points) and heights.max() > density(at[None])[0]:
            at = points[heights.argmax()]
    modes = [climb(density, at, apart=uncoupled(coordinates))]
    if not np.isfinite(modes[0].height):
        raise UserError("The priors give the data no probability. Check their bounds and units.")
    for axis, reach in scanned:
        points, heights = _scan(density, modes[0].position, axis, reach)
        # With the other coordinates held, a second peak looks lower than it is.
        for point in points[heights > modes[0].height - 10 * _RELEVANT]:
            if abs(point[axis] - modes[0].position[axis]) > 0.75:
                modes.append(climb(density, point, apart=uncoupled(coordinates)))
    modes.sort(key=lambda mode: -mode.height)
    return [mode for mode in modes if mode.height > modes[0].height - _RELEVANT]
