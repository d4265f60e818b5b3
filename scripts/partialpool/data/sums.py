"""Which rows of counts are the sums of others, judged by their numbers alone.

Counts also add up by luck. So each search weighs how likely its match would be in a table without
totals. benchmarks/false_stops.py measures the outcome.

`counts` has a row for each column that adds up. The last is the size, such as the trials.
"""

import math

import numpy as np

from partialpool.arrays import Bools, Floats, Ints

CHANCE = 1e-3  # a match that luck gives more often than this is let pass
_ROUNDING = 1e-3  # how far sums of fractions may be off, as a share of their size


def chance_of_total(total: Floats, parts: Floats, gaps: Floats) -> float:
    """How often luck would bring the largest group this near the sum of all the others.

    `gaps` counts the parts' missing cells. Each may hide as much as the largest part holds.
    """
    sums = parts.sum(axis=1)
    excess = total - sums
    hidden = np.minimum(gaps * parts.max(axis=1), sums)
    # Without any gap, a total may still be rounded or cover a few rows that were not published.
    if ((excess < -0.005 * sums) | (excess > hidden + 0.02 * sums)).any():
        return 1.0
    sizes = np.sort(parts[-1][parts[-1] > 0])[::-1]
    if len(sizes) < 3:
        return 1.0
    # The log ratio of the largest size to the next is taken as exponential, with a scale learnt
    # from the sizes below (Hill's estimator). Allowing for the error in that scale gives a Lomax.
    count = min(len(sizes) - 1, 10)
    scale = max(float(np.log(sizes[:count] / sizes[count]).sum()), 0.1 * count)
    beyond = math.log(sums[-1] / sizes[0])
    density = count / scale * (1 + beyond / scale) ** -(count + 1)
    chance = density * (abs(excess[-1]) + _step(parts[-1])) / sums[-1]
    for column in range(len(total) - 1):
        window = abs(excess[column]) + 1
        chance *= min(1.0, window / float(_spread(total[column], total[-1])))
    return float(chance)


def _step(sizes: Floats) -> float:
    """The unit that sizes come in: 50, if they are 50, 100 and 250."""
    if (sizes % 1).any():
        return _ROUNDING * float(np.median(sizes))
    return float(max(1, np.gcd.reduce(sizes.astype(np.int64))))


def _spread(count: Floats, size: Floats) -> Floats:
    """Over about how many values sampling noise spreads a count: √(2π variance)."""
    return np.asarray(np.sqrt(1 + math.pi * np.minimum(count, np.abs(size - count))))


def agree(left: Floats, right: Floats, counts: Floats) -> Bools:
    """Whether sums are equal in every column: exactly, where the counts are whole."""
    slack = _ROUNDING * (counts[:, :1000] % 1 != 0).any(axis=1, keepdims=True)
    return np.asarray((np.abs(left - right) <= slack * right).all(axis=0))


def closing_runs(counts: Floats) -> Floats:
    """For each row, how many rows just above it sum to it, or 0."""
    above = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    rows = np.arange(counts.shape[1])
    target = above[-1, :-1] - counts[-1]
    after = np.minimum(np.searchsorted(above[-1], target), rows)
    before = np.maximum(after - 1, 0)
    start = np.where(target - above[-1, before] < above[-1, after] - target, before, after)
    filled = np.cumsum(np.r_[0, counts[-1] > 0])
    found = agree(above[:, :-1] - above[:, start], counts, counts)
    return np.asarray(np.where(found, filled[:-1] - filled[start], 0).astype(float))


def closing_blocks(counts: Floats, block: Ints) -> Floats:
    """For the largest row of each block, how many of its other rows sum to it, or 0.

    A block may break its total down more than once, by sex and then by age.
    """
    largest = np.zeros(block.max() + 1)
    np.maximum.at(largest, block, counts[-1])
    tops = np.flatnonzero((counts[-1] == largest[block]) & (counts[-1] > 0))
    tops = tops[np.unique(block[tops], return_index=True)[1]]
    own = block[tops]
    rest = np.array([np.bincount(block, column)[own] for column in counts]) - counts[:, tops]
    times = np.maximum(np.round(rest[-1] / counts[-1, tops]), 1)
    parts = np.zeros(len(block))
    found = agree(rest, times * counts[:, tops], counts)
    parts[tops] = found * (np.bincount(block)[own] - 1) / times
    return parts


def covers(marked: Bools, sizes: Floats, group: Ints) -> bool:
    """Whether, in nearly every group, the marked rows could be the total of the others."""
    known = np.isfinite(sizes)
    sizes = np.where(known, sizes, 0)
    total, rest, gaps = (np.bincount(group, w) for w in (marked * sizes, ~marked * sizes, ~known))
    largest = np.zeros(len(total))
    np.maximum.at(largest, group, ~marked * sizes)
    both = (total > 0) & (rest > 0)
    times = rest[both] / total[both]
    adds_up = np.abs(times - np.maximum(np.round(times), 1)) <= 0.02
    fits = (adds_up | (gaps[both] > 0)) & (total >= largest)[both]
    return bool(both.any() and fits.mean() >= 0.8)


def beyond_luck(counts: Floats, parts: Floats, candidates: int) -> bool:
    """Whether so many rows, out of `candidates`, would hardly be sums of `parts` rows by luck."""
    # Equal sizes come from a study's design, so each size counts once.
    found = np.flatnonzero(parts >= 2)
    matches = len(found)
    found = found[np.unique(counts[-1, found], return_index=True)[1]]
    if len(found) < 2:
        return False
    size = counts[-1, found]
    # A running sum advances by one part at a time, and lands on a given value once in that many.
    surprise = np.log(np.maximum(size / parts[found] / _step(counts[-1, :1000]), 1)).sum()
    surprise += np.log(_spread(counts[:-1, found], size)).sum()
    ways = math.lgamma(candidates + 1) - math.lgamma(matches + 1)
    ways -= math.lgamma(candidates - matches + 1)
    # Repeated matches were not counted as surprises, so neither are the ways to place them.
    return bool(surprise - ways * len(found) / matches > -math.log(CHANCE))
