"""The scales at which a variant's marginal likelihood is highest.

The search runs over the entries of each covariance's Cholesky factor, as lme4's does. There an sd
of 0 or a correlation of ±1 is an ordinary point, so a climb can reach it. Priors play no part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats
from partialpool.compare.formulas.variants import NormalVariant, Variant, with_roots
from partialpool.engines.multilevel.scales import Values
from partialpool.integrate.evaluation import LogDensity, in_blocks
from partialpool.integrate.modes import Mode, climb

_NO_WORSE = 1e-4  # in the log likelihood
_NEARLY_0 = 1e-6  # stands for 0, so that a ratio to an sd stays defined
_REACH = 14.0  # of the log of a parameter of the likelihood, from its start
_DEAR = 100_000  # from this cost, the peak is found only to 0.003 standard errors


@dataclass(frozen=True)
class Search:
    variant: Variant
    start: Values  # one node
    held: dict[int, Floats]  # the roots of the terms that are not searched

    @cached_property
    def entries(self) -> list[tuple[int, int, int]]:
        """The term, row and column of each coordinate. The likelihood's parameters follow."""
        return [
            (block.term, row, column)
            for block in self.variant.engine.scales.blocks
            if block.term not in self.held
            for row in range(block.columns.start, block.columns.stop)
            for column in range(block.columns.start, row + 1)
        ]

    @cached_property
    def _units(self) -> Floats:
        return np.array([np.linalg.norm(self.start.roots[at][0, r]) for at, r, _ in self.entries])

    @property
    def origin(self) -> Floats:
        entries = [self.start.roots[at][0, row, column] for at, row, column in self.entries]
        return np.append(entries / self._units, np.zeros(self.start.own.shape[1]))

    def values(self, nodes: Floats) -> Values:
        """Of what is published, only the likelihood's parameters follow the nodes."""
        roots = [np.zeros((len(nodes), *root.shape[1:])) for root in self.start.roots]
        for (at, row, column), unit, entry in zip(self.entries, self._units, nodes.T, strict=False):
            roots[at][:, row, column] = unit * entry
        own = self.start.own * np.exp(nodes[:, len(self.entries) :])
        published = {name: value.repeat(len(nodes)) for name, value in self.start.published.items()}
        published |= dict(zip(self.variant.engine.scales.own, own.T, strict=True))
        return with_roots(Values(published, own, roots, np.zeros(len(nodes))), self.held)

    @cached_property
    def log_likelihood(self) -> LogDensity:
        variant = self.variant
        return in_blocks(lambda x: variant.fit(self.values(x)).log_marginal, variant.engine.cost)

    def edges(self) -> list[tuple[tuple[str, ...], list[int]]]:
        """The parameters that are at the end of their range when some coordinates are 0."""
        found: list[tuple[tuple[str, ...], list[int]]] = []
        for block in self.variant.engine.scales.blocks:
            for row, name in enumerate(block.sds, block.columns.start):
                own = [k for k, entry in enumerate(self.entries) if entry[:2] == (block.term, row)]
                found += [((name,), own)] * bool(own)
                found += [(block.correlations, own[-1:])] * (len(own) > 1)
        return found


@dataclass(frozen=True)
class Maximum:
    search: Search
    mode: Mode
    on_boundary: tuple[str, ...]

    @property
    def values(self) -> Values:
        return self.search.values(self.mode.position[None])


def maximise(variant: Variant, start: Values, held: dict[int, Floats]) -> Maximum:
    search = Search(variant, start, held)
    density, node = search.log_likelihood, search.origin
    if not len(node):
        return Maximum(search, Mode(node, float(density(node[None])[0]), np.empty((0, 0))), ())
    reach = np.where(np.arange(len(node)) < len(search.entries), np.inf, _REACH)
    precision = 0.002 if isinstance(variant, NormalVariant) and variant.cost < _DEAR else 0.1
    for _ in range(3):  # an edge may be higher than the peak that a climb finds
        mode = climb(density, node, np.outer(reach, [-1, 1]), precision)
        node, height = mode.position, mode.height
        on_boundary: list[str] = []
        for names, axes in search.edges():
            moved = node.copy()
            moved[axes] = _NEARLY_0
            if np.array_equal(moved, node):
                continue
            if (there := float(density(moved[None])[0])) > height - _NO_WORSE:
                node, height = moved, there
                on_boundary += names
        if height < mode.height + 100 * _NO_WORSE:
            break
        node = np.where(node == _NEARLY_0, 0.05, node)
    return Maximum(search, Mode(node, height, mode.covariance), tuple(dict.fromkeys(on_boundary)))
