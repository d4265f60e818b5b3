"""Whether a posterior is proper and which moments exist, read from the slopes of its far tails.

Far out, these densities are powers of the scales, so on log coordinates they fall along straight
lines. A moment exists when the density falls faster than the quantity grows, along every ray.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from partialpool.arrays import Bools, Floats
from partialpool.engines.protocol import AnyEngine, log_density_of
from partialpool.errors import UserError
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.evaluation import LogDensity
from partialpool.integrate.modes import Coordinate, Mode, find_modes

_LEVEL = 0.02  # a slope above minus this counts as not falling
_MOST_DIAGONAL = 3  # scales; with more, only the diagonal along which all grow
_ROUNDING = 1e-12  # a smaller relative change is none
_BENDING = 0.005  # a tail that still steepens this fast is lighter than any power


@dataclass(frozen=True)
class Tails:
    rays: Floats  # (rays, coordinates), of −1, 0 and 1
    mode: Floats
    far: Floats  # a far node on each ray
    slopes: Floats  # of the log density there, per step along the ray
    depths: Floats  # how far below the peak it is there

    @property
    def proper(self) -> bool:
        return bool(np.all(self.slopes < -_LEVEL))

    def select(self, kept: Bools) -> Tails:
        return Tails(
            self.rays[kept], self.mode, self.far[kept], self.slopes[kept], self.depths[kept]
        )

    @property
    def nodes(self) -> Floats:
        """Where `growth` wants a quantity."""
        return np.vstack([self.mode, self.far, self.far + self.rays])

    def growth(self, quantity: Conditional) -> Floats:
        """The slope of the log of the quantity's size, by ray and column."""
        with np.errstate(all="ignore"):
            squares = (quantity.mean - quantity.mean[0]) ** 2 + quantity.variance
            # Along a ray that leaves the quantity as it is, rounding must not pass for growth.
            squares = np.maximum(squares, (_ROUNDING * quantity.mean[0]) ** 2)
            near, far = np.split(np.log(squares[1:]), 2)
            return np.asarray(np.nan_to_num((far - near) / 2, nan=0, posinf=1e6, neginf=0))

    def has_moment(self, growth: Floats, order: int) -> Bools:
        return np.asarray(np.all(self.slopes[:, None] + order * growth < -_LEVEL, axis=0))

    def moments_of(self, quantities: Iterable[Conditional]) -> Floats:
        """A row for each quantity, given at `nodes`: 1 where its mean and sd exist, else NaN."""
        growths = np.hstack(list(map(self.growth, quantities)))
        has_mean, has_sd = (self.has_moment(growths, order) for order in (1, 2))
        return np.where(np.column_stack([has_mean, has_mean & has_sd]), 1, np.nan)

    def tilts(self, growths: Floats) -> Floats:
        """By direction (down, up) and axis: the fastest growth among the moments that exist."""
        kept = np.hstack([k * growths[:, self.has_moment(growths, k)] for k in (1, 2)])
        fastest = np.minimum(kept.max(axis=1, initial=0), 2)
        tilts = np.zeros((2, len(self.mode)))
        for ray, tilt in zip(self.rays, fastest, strict=True):
            if np.count_nonzero(ray) == 1:
                tilts[int(ray.sum() > 0), np.flatnonzero(ray)] = tilt
        return tilts


def probe_tails(density: LogDensity, coordinates: tuple[Coordinate, ...], mode: Mode) -> Tails:
    """Along each axis, and along every diagonal of the scales."""
    size = len(coordinates)
    is_scale = tuple(int(coordinate.is_scale) for coordinate in coordinates)
    steps = [(-1, 0, 1) if own else (0,) for own in is_scale]
    together = product(*steps) if sum(is_scale) <= _MOST_DIAGONAL else [is_scale]
    diagonals = [ray for ray in together if np.count_nonzero(ray) > 1]
    rays = np.vstack([np.eye(size), -np.eye(size), *diagonals])
    far = mode.position + rays * [c.far for c in coordinates]
    near, middle, last = density(np.vstack([far - rays, far, far + rays])).reshape(3, -1)
    with np.errstate(invalid="ignore"):
        slopes = last - middle
        bending = (slopes - (middle - near) < -_BENDING) & (slopes < 0)
    slopes[~np.isfinite(slopes) | bending] = -np.inf
    return Tails(rays, mode.position, far, slopes, mode.height - middle)


def require_falling(engine: AnyEngine, tails: Tails) -> None:
    """With proper priors throughout, a level stretch is a wide prior and not an improper one."""
    improper = {name: prior for name, prior in engine.priors.items() if not prior.proper}
    if tails.proper or not improper:
        return
    ray = tails.rays[np.flatnonzero(tails.slopes >= -_LEVEL)[0]]
    moves = [
        f"{c.parameter} {'grows' if step > 0 else 'nears 0' if c.is_scale else 'falls'}"
        for c, step in zip(engine.coordinates, ray, strict=True)
        if step
    ]
    listed = ", ".join(f"{name}: {prior}" for name, prior in improper.items())
    raise UserError(
        f"These priors leave the posterior improper ({listed}): with these data it does not fall "
        f"off as {' and '.join(moves)}. Remove them from `priors:` to get the defaults, or give "
        "proper ones."
    )


def require_proper(engine: AnyEngine) -> None:
    if not all(prior.proper for prior in engine.priors.values()):
        density = log_density_of(engine)
        mode = find_modes(density, engine.coordinates)[0]
        # With no peak the search runs off, so the rays start from the rough fit instead.
        if np.abs(mode.position).max() > 20:
            origin = np.zeros(len(mode.position))
            mode = Mode(origin, float(density(origin[None])[0]), mode.covariance)
        require_falling(engine, probe_tails(density, engine.coordinates, mode))
