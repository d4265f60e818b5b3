"""Ranks among the units of one level, tallied a few draws at a time."""

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, sum_by

_MOST_CELLS = 12_800_000  # kinds × bins of ranks
_FEWEST_BINS = 64
_QUANTILES = {"rank_q2.5": 0.025, "rank_q50": 0.5, "rank_q97.5": 0.975}
RANK_COLUMNS = (*_QUANTILES, "p_highest", "p_lowest")


def ordering(draws: Floats, rng: np.random.Generator) -> Ints:
    """Each draw's units from lowest to highest, with ties in random order."""
    order = draws.argsort(axis=1)
    ordered = np.take_along_axis(draws, order, axis=1)
    tied = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    if tied.any():
        shuffled = rng.permuted(order[tied], axis=1)
        again = np.take_along_axis(draws[tied], shuffled, axis=1).argsort(axis=1)
        order[tied] = np.take_along_axis(shuffled, again, axis=1)
    return order


def _bin_edges(count: int, bins: int) -> Ints:
    """A bin for each rank if there is room. If not, bins are narrowest at both ends."""
    if count <= bins:
        return np.arange(count + 1)
    angles = np.linspace(0, np.pi / 2, bins - 1)
    return np.unique(np.append(np.rint(count * np.sin(angles) ** 2), [1, count - 1])).astype(int)


class RankTally:
    """Units of one kind have the same data, so they share a tally and get the same answer."""

    def __init__(self, kind: Ints) -> None:
        self.kind, self.members = kind, np.bincount(kind)
        kinds = len(self.members)
        self.edges = _bin_edges(len(kind), max(_FEWEST_BINS, _MOST_CELLS // kinds))
        self.bin_of_rank = np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))
        self.counts = np.zeros((kinds, len(self.edges) - 1), dtype=np.int32)
        self.below_highest, self.above_lowest = np.zeros((2, len(kind)))
        self.draws = 0

    def add(self, draws: Floats, rng: np.random.Generator) -> None:
        cells = self.kind[ordering(draws, rng)] * self.counts.shape[1] + self.bin_of_rank
        np.add.at(self.counts.reshape(-1), cells.ravel(), np.int32(1))
        self.below_highest += (draws.max(axis=1, keepdims=True) - draws).sum(axis=0)
        self.above_lowest += (draws - draws.min(axis=1, keepdims=True)).sum(axis=0)
        self.draws += len(draws)

    def per_draw(self, sums: Floats) -> Floats:
        """Each unit's average, from sums over the draws."""
        return (sum_by(self.kind, sums, len(self.members)) / self.members / self.draws)[self.kind]

    def _quantile(self, probability: float) -> Ints:
        """The smallest rank whose cumulative probability reaches this."""
        ranks = np.empty(len(self.members), dtype=np.int64)
        for block in blocks(*self.counts.shape):
            counts, wanted = self.counts[block], probability * self.draws * self.members[block]
            cumulative = counts.cumsum(axis=1)
            found = (cumulative < wanted[:, None]).sum(axis=1)
            at = np.arange(len(found)), found
            unused = (cumulative[at] - wanted) / counts[at]
            ranks[block] = self.edges[found + 1] - np.floor(unused * np.diff(self.edges)[found])
        return ranks[self.kind]

    def columns(self) -> dict[str, Floats | Ints]:
        highest, lowest = self.counts[:, [-1, 0]].T / (self.draws * self.members)
        return {
            **{name: self._quantile(probability) for name, probability in _QUANTILES.items()},
            "p_highest": highest[self.kind],
            "p_lowest": lowest[self.kind],
        }
