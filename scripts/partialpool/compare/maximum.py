"""Marginal maximum likelihood, whose maximum often lies where groups do not differ at all."""

from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats
from partialpool.compare.estimators.choice import estimators_of
from partialpool.engines.protocol import Engine
from partialpool.integrate.evaluation import LogDensity, in_blocks
from partialpool.integrate.modes import climb, uncoupled

_PRECISION = 0.001  # of a climb, relative to the one that a posterior's mode needs
_NO_WORSE = 1e-6  # in the log likelihood
_SCAN = np.arange(-7.0, 4.0)


@dataclass(frozen=True)
class Maximum:
    node: Floats
    on_boundary: tuple[str, ...]  # the parameters that lie at an end of their range


def _limits(engine: Engine) -> Floats:
    """For each coordinate, the values that stand for the two ends of its range."""
    return np.array(
        [
            (-14, max(c.scan, c.far - 6))
            if c.is_scale
            else (-8, 8)
            if engine.model.kind_of(c.parameter) == "correlation"
            else (-30, 30)
            for c in engine.coordinates
        ],
        dtype=np.float64,
    )


def _leap(
    likelihood: LogDensity, node: Floats, axis: int, values: Floats, ends: Floats
) -> tuple[Floats, float]:
    """The best of these values along one axis, and the gain. An end wins a tie."""
    candidates = np.tile(node, (1 + len(values) + len(ends), 1))
    candidates[1:, axis] = np.append(values, ends)
    heights = likelihood(candidates)
    best = (heights + _NO_WORSE * np.isin(candidates[:, axis], ends)).argmax()
    return candidates[best], float(heights[best] - heights[0])


def maximise_likelihood(engine: Engine, start: Floats) -> Maximum:
    """From the posterior's mode.

    Towards a boundary the likelihood levels off, so a climb neither reaches it nor leaves it.
    Scans along each scale do both.
    """
    likelihood = in_blocks(estimators_of(engine).log_likelihood, engine.cost)
    limits = _limits(engine)
    kinds = [engine.model.kind_of(c.parameter) for c in engine.coordinates]
    # Where a scale nears 0, a correlation of the wrong sign would hide the way up.
    mirror = np.where(np.equal(kinds, "correlation"), -1, 1)
    scanned = [axis for axis, c in enumerate(engine.coordinates) if c.is_scale or mirror[axis] < 0]
    node, apart = start.clip(*limits.T), uncoupled(engine.coordinates)
    for _ in range(6):
        node, gained = climb(likelihood, node, limits, _PRECISION, apart).position, 0.0
        for axis in scanned:
            values = (start[axis] + _SCAN).clip(*limits[axis])
            # Only a range that levels off has an end worth trying.
            ends = limits[axis][np.abs(limits[axis]) >= 8]
            moved, gain = _leap(likelihood, node, axis, values, ends)
            if (mirror < 0).any():
                other, _ = _leap(likelihood, node * mirror, axis, values, ends)
                lead = float(np.diff(likelihood(np.array([moved, other])))[0])
                moved, gain = (other, gain + lead) if lead > _NO_WORSE else (moved, gain)
            node, gained = moved, gained + gain
        if gained < 1e-4:
            break
    at_end = np.isclose(node[:, None], limits).any(axis=1)
    return Maximum(node, tuple(engine.coordinates[a].parameter for a in scanned if at_end[a]))
