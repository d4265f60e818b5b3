"""Maps that make a Stan program's posterior nearly standard normal, from Stan's own density.

Slices through Stan's mode give each leading coordinate a distribution; the warp is its quantile
function, smoothed. That removes the walls and long tails of log scales, which cause divergences,
and leaves little for warm-up to learn. The programs add its Jacobian, so it cannot bias them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, exprel, log_expit, ndtr, ndtri

from partialpool.arrays import Floats
from partialpool.sampler.stan_run import StanRun
from partialpool.sampler.tuning import MANY_EFFECTS

NO_WARP: dict[str, Any] = {"warp": [], "fork": []}
NO_WARP |= {"warped": 0, "pieces": 0, "forked": 0, "spare": 0}

# From the sd of a scale with 10 billion rows behind it, out to the end of a heavy tail.
_DISTANCES = np.concatenate(
    [np.geomspace(1e-6, 1, 36)[:-1], np.arange(1, 8, 0.35), np.arange(8, 31, 1.5)]
)
_OFFSETS = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])
_MIDDLE = len(_DISTANCES)
_KNOTS = np.arange(-3, 3.1, 0.5)
_BUDGET = 2000  # coordinates × dimensions; the scales, which need a warp most, come first
_OFF_PEAK = 2.0  # slices that start this far below their peak are taken again through it
_VALLEY = 1.5  # a dip this deep between two peaks would slow the chains
_NEGLIGIBLE = 1e-4  # a second mode's share of the posterior
_SHARPNESS = 6.0
_FEWEST_DIMENSIONS = 5  # with one, three draws are worth about one; with five, each is


@dataclass(frozen=True)
class Slices:
    mode: Floats
    heights: Floats  # log densities, by coordinate and offset

    def part(self, axis: int, valley: float, direction: int) -> Slices:
        """The slices of the posterior's part on one side of the valley between two modes."""
        positions = self.mode[axis] + np.outer(np.arange(len(self.heights)) == axis, _OFFSETS)
        return Slices(
            self.mode, self.heights + log_expit(direction * _SHARPNESS * (positions - valley))
        )

    def log_mass(self) -> float:
        """The log of the density's integral, estimated as if the coordinates were independent."""
        widths = [
            np.log(_distribution(row)[1][-1]) + row.max() - row[_MIDDLE] for row in self.heights
        ]
        return float(self.heights[0, _MIDDLE] + sum(widths))

    def warp(self) -> Floats:
        return np.array(
            [_pieces(at, row) for at, row in zip(self.mode, self.heights, strict=False)]
        )


def _distribution(heights: Floats) -> tuple[Floats, Floats]:
    """Finer offsets, and the slice's integral up to each, for a peak of height 1."""
    # The root of the fall is linear for a normal slice.
    root = np.sqrt(np.minimum(heights.max() - heights, 400))
    places = np.linspace(0, len(_OFFSETS) - 1, 16 * len(_OFFSETS))
    fine, root = (np.interp(places, np.arange(len(_OFFSETS)), v) for v in (_OFFSETS, root))
    return fine, np.append(
        0, np.cumsum(np.exp(-(((root[1:] + root[:-1]) / 2) ** 2)) * np.diff(fine))
    )


def _pieces(centre: float, heights: Floats) -> Floats:
    """One coordinate's warp, as stan/functions/warp.stanfunctions reads it."""
    offsets, integral = _distribution(heights)
    step = _KNOTS[1] - _KNOTS[0]
    z = np.concatenate([[0], _KNOTS - step / 2, [_KNOTS[-1] + step / 2]])
    median, *edges = np.interp(ndtr(z), integral / integral[-1], offsets)
    log_slopes = np.log(np.diff(edges).clip(1e-9) / step)
    bends = np.diff(log_slopes) / step
    values = np.append(0, np.cumsum(np.exp(log_slopes[:-1]) * step * exprel(bends * step)))
    values += centre + median - values[len(values) // 2]
    pieces = np.column_stack([_KNOTS, values, log_slopes, np.append(bends, 0)])
    return np.vstack([pieces[0] * [1, 1, 1, 0], pieces])


def _heights(run: StanRun, through: Floats, count: int) -> Floats:
    """Along each of the first `count` coordinates."""
    # Stan stops at a point that it rejects, so the near ones go first.
    order = np.abs(_OFFSETS).argsort()
    points = through + _OFFSETS[order, None, None] * np.eye(count, len(through))
    heights = run.log_densities(points.reshape(-1, len(through))).reshape(-1, count)
    return np.asarray(heights[order.argsort()].T)


def _slices(run: StanRun, start: Floats, coordinates: int, seed: int) -> Slices:
    """Through the mode that Stan reaches from `start`."""
    mode = run.mode(start, seed)
    count = min(coordinates, max(3, _BUDGET // len(mode)))
    if len(mode) - coordinates < MANY_EFFECTS:
        return Slices(mode, _heights(run, mode, count))
    # An effect whose sd is s, and not quite 1, raises the density at its mode by −log s. Summed
    # over many effects, that draws the scales far from their posterior. One unit to either side
    # the mean rise is −log s − 1/(2s²), which is flat in s near 1.
    aside = np.append(np.zeros(coordinates), (-1.0) ** np.arange(len(mode) - coordinates))
    for is_last in (False, True):
        heights = (_heights(run, mode + aside, count) + _heights(run, mode - aside, count)) / 2
        if is_last or (heights.max(axis=1) <= heights[:, _MIDDLE] + _OFF_PEAK).all():
            break
        mode[:count] += _OFFSETS[heights.argmax(axis=1)]
    return Slices(mode, heights)


def _second_peak(slices: Slices) -> tuple[int, float, float] | None:
    """The axis of the highest peak beyond a valley, then the peak's and the valley's offsets."""
    found = []
    for axis, row in enumerate(slices.heights):
        for outwards in (slice(_MIDDLE, None), slice(_MIDDLE, None, -1)):
            heights, offsets = row[outwards].clip(row.max() - 400), _OFFSETS[outwards]
            beyond = heights - np.minimum.accumulate(heights) > _VALLEY
            peak = int(np.where(beyond, heights, -np.inf).argmax())
            if beyond.any() and heights[:peak].min() < heights[0] - _VALLEY:
                found.append((heights[peak], axis, offsets[peak], offsets[heights[:peak].argmin()]))
    return max(found)[1:] if found else None


def warp_program(run: StanRun, coordinates: int, effects: int, seed: int) -> None:
    """Give the run's data a warp. The program's `z` has these coordinates, then these effects."""
    run.add_data(NO_WARP)
    parts, fork = [_slices(run, np.zeros(coordinates + effects), coordinates, seed)], []
    if not np.isfinite(parts[0].heights[:, _MIDDLE]).all():
        return
    if peak := _second_peak(first := parts[0]):
        axis, offset, valley = peak[0], peak[1], first.mode[peak[0]] + peak[2]
        start = first.mode + offset * (np.arange(len(first.mode)) == axis)
        pair = sorted([first, _slices(run, start, coordinates, seed)], key=lambda s: s.mode[axis])
        is_finite = all(np.isfinite(own.heights[:, _MIDDLE]).all() for own in pair)
        if is_finite and pair[0].mode[axis] < valley < pair[1].mode[axis]:
            parts = [pair[0].part(axis, valley, -1), pair[1].part(axis, valley, 1)]
            share = expit(parts[0].log_mass() - parts[1].log_mass())
            if _NEGLIGIBLE < share < 1 - _NEGLIGIBLE:
                fork = [axis + 1, valley, _SHARPNESS, float(ndtri(share))]
            else:
                parts = [parts[int(share < 0.5)]]
    warp = np.array([part.warp() for part in parts])
    sizes = {"forked": len(parts) - 1, "warped": warp.shape[1], "pieces": warp.shape[2]}
    sizes["spare"] = max(len(parts) - 1, _FEWEST_DIMENSIONS - coordinates - effects)
    run.add_data(sizes | {"warp": warp, "fork": fork})
