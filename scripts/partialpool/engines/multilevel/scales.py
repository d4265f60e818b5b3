"""The parameters that are integrated numerically: sds, correlations and the likelihood's own.

The coordinates are the logs of the sds and of the likelihood's positive parameters, and then the
inverse tanh of each canonical partial correlation. Under LKJ(η), those are independent, and that of
column j in a block of q has the density (1 − r²)^(η + (q − 2 − j)/2) on this scale (Lewandowski,
Kurowicka and Joe 2009, "Generating random correlation matrices based on vines").
"""

from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np

from partialpool.arrays import Floats
from partialpool.errors import UserError
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.priors.centring import centring
from partialpool.model.priors.density import positive_log_density, positive_parameter
from partialpool.model.priors.grammar import Prior

_COLLINEAR = 3.0  # how many times its own part a column may be, before it counts as far from 0


@dataclass(frozen=True)
class Block:
    """Columns whose effects are correlated, or one whose effects are not."""

    term: int
    columns: slice
    sds: tuple[str, ...]
    correlations: tuple[str, ...]  # of the pairs of columns, in the order of `combinations`
    uncentre: Floats  # from the effects of the centred columns to the published ones

    @property
    def is_collinear(self) -> bool:
        lengths = np.linalg.norm(np.linalg.inv(self.uncentre), axis=0)
        return bool((np.linalg.norm(self.uncentre, axis=1) * lengths).max() > _COLLINEAR**2)

    def default_priors(self, scale: float, centred: bool) -> dict[str, Prior]:
        """Those on the published effects are as wide as the centred ones imply."""
        centred = centred and len(self.sds) > 1
        widths = np.ones(len(self.sds)) if centred else np.linalg.norm(self.uncentre, axis=1)
        found = {
            name: Prior("student_t", (3, 0, float(scale * width)), centred=centred)
            for name, width in zip(self.sds, widths, strict=True)
        }
        # An intercept far from the data is almost perfectly correlated with its slope.
        shape = 0.5 if self.is_collinear and not centred else 2
        return found | dict.fromkeys(self.correlations, Prior("lkj", (shape,), centred=centred))

    def root(self, state: State) -> Floats:
        """A matrix L for each draw, such that L L' is the covariance of the published effects."""
        sds = np.column_stack([state[name] for name in self.sds])
        matrices = np.tile(np.eye(len(self.sds)), (len(sds), 1, 1))
        for name, (a, b) in zip(
            self.correlations, combinations(range(len(self.sds)), 2), strict=True
        ):
            matrices[:, a, b] = matrices[:, b, a] = state[name]
        values, vectors = np.linalg.eigh(matrices)  # unlike Cholesky's, it survives rounding to ±1
        return np.asarray(sds[..., None] * vectors * np.sqrt(values.clip(0))[:, None])


def blocks_of(data: Design, model: Model) -> list[Block]:
    assert data.coding
    found = []
    for term, columns in enumerate(data.coding.varying):
        for first, members in groupby(columns, lambda column: column.block):
            own = list(members)
            sds = tuple(model.varying_name("tau", column.name, term) for column in own)
            pairs = (f"{a.name},{b.name}" for a, b in combinations(own, 2))
            correlations = tuple(model.varying_name("rho", pair, term) for pair in pairs)
            uncentre = np.asarray(np.linalg.inv(centring(data, own)))
            found.append(Block(term, slice(first, first + len(own)), sds, correlations, uncentre))
    return found


@dataclass(frozen=True)
class BlockPrior:
    """A block's priors, and the columns on which it is integrated."""

    sds: list[Prior]
    shape: float  # of the LKJ distribution
    basis: Floats  # from the effects of those columns to the published ones
    is_carried: bool  # whether only the priors are on the published effects


def _block_prior(block: Block, priors: dict[str, Prior]) -> BlockPrior:
    sds, correlations = ([priors[n] for n in names] for names in (block.sds, block.correlations))
    if len({prior.centred for prior in sds + correlations}) > 1 or len(set(correlations)) > 1:
        raise UserError(
            f"priors: {', '.join(block.sds + block.correlations)} make one covariance. Give its "
            "correlations one prior, and write centred before all its priors or before none."
        )
    shape, centred = correlations[0].arguments[0] if correlations else 1.0, sds[0].centred
    # Far from the data, the published sds and correlations lie on a thin curved ridge. A prior's
    # bound would be a wall in any other coordinates, though.
    is_carried = not centred and block.is_collinear and all(p.bounds == (0, np.inf) for p in sds)
    basis = block.uncentre if centred or is_carried else np.eye(len(sds))
    return BlockPrior(sds, shape, basis, is_carried)


@dataclass(frozen=True)
class Values:
    """At each of K nodes."""

    published: State
    own: Floats  # (K, the likelihood's positive parameters)
    roots: list[Floats]  # by term: the lower Cholesky factor of its covariance, on its `basis`
    log_prior: Floats


class Scales:
    def __init__(
        self,
        blocks: list[Block],
        priors: dict[str, Prior],
        spread: float,
        own: dict[str, float],
        coordinate: Coordinate,
    ) -> None:
        """`spread` is a rough sd of the effects, and `own` has rough values of the likelihood's
        parameters. Each sd's coordinate is like `coordinate`."""
        self.blocks, self.own = blocks, list(own)
        self.priors = [_block_prior(block, priors) for block in blocks]
        self.sds = [name for block in blocks for name in block.sds]
        self.correlations = [name for block in blocks for name in block.correlations]
        self.positive_priors = [priors.get(name, Prior("flat")) for name in self.sds + self.own]
        rough = [
            spread * np.linalg.norm(np.linalg.solve(prior.basis, block.uncentre), axis=1)
            for block, prior in zip(blocks, self.priors, strict=True)
        ]
        self.log_typical = np.log(np.concatenate([*rough, list(own.values())]))
        self.origin = np.pad(self.log_typical, (0, len(self.correlations)))  # in Stan's coordinates
        self.coordinates = (
            *(replace(coordinate, parameter=name) for name in self.sds + self.own),
            *(Coordinate(name, far=6) for name in self.correlations),
        )
        widths = {block.term: block.columns.stop for block in blocks}
        self.bases = [np.zeros((width, width)) for width in widths.values()]
        for block, prior in zip(blocks, self.priors, strict=True):
            self.bases[block.term][block.columns, block.columns] = prior.basis

    def at(self, nodes: Floats) -> Values:
        free = nodes[:, : len(self.log_typical)] + self.log_typical
        pairs = [
            positive_parameter(*pair) for pair in zip(self.positive_priors, free.T, strict=True)
        ]
        positive, log_prior = np.column_stack([p[0] for p in pairs]), sum(p[1] for p in pairs)
        sds_left, partials = iter(positive.T), iter(nodes[:, len(self.log_typical) :].T)
        roots = [np.zeros((len(nodes), *basis.shape)) for basis in self.bases]
        published = dict(zip(self.own, positive[:, len(self.sds) :].T, strict=True))
        for block, prior in zip(self.blocks, self.priors, strict=True):
            size = len(block.sds)
            sds = np.column_stack([next(sds_left) for _ in range(size)])
            root, left = roots[block.term][:, block.columns, block.columns], sds.copy()
            for column, row in combinations(range(size), 2):
                angle = next(partials)
                log_cosh = np.logaddexp(angle, -angle) - np.log(2)
                log_prior = log_prior - (2 * prior.shape + size - 2 - column) * log_cosh
                root[:, row, column] = left[:, row] * np.tanh(angle)
                left[:, row] *= np.exp(-log_cosh)
            root[:, range(size), range(size)] = left
            carried = prior.basis @ root
            taus = np.linalg.norm(carried, axis=2)
            published |= dict(zip(block.sds, taus.T, strict=True))
            for name, (a, b) in zip(block.correlations, combinations(range(size), 2), strict=True):
                covariance = (carried[:, a] * carried[:, b]).sum(axis=1)
                published[name] = (covariance / taus[:, a] / taus[:, b]).clip(-1, 1)
            # As a density of the covariance itself, the prior is det(Σ)^(η − 1) times, for each
            # sd, p(τ) τ^−(q + 2η − 2). A change of columns leaves the first part as it is.
            for of_sd, sd, tau in (
                zip(prior.sds, sds.T, taus.T, strict=True) if prior.is_carried else ()
            ):
                gain = positive_log_density(of_sd, tau) - positive_log_density(of_sd, sd)
                log_prior = log_prior + gain + (size + 2 * prior.shape - 2) * np.log(sd / tau)
        return Values(published, positive[:, len(self.sds) :], roots, np.asarray(log_prior))

    def published_roots(self, state: State) -> list[Floats]:
        """By term: a root of the covariance of its published effects, for each draw."""
        count = len(state[self.sds[0]])
        roots = [np.zeros((count, *basis.shape)) for basis in self.bases]
        for block in self.blocks:
            roots[block.term][:, block.columns, block.columns] = block.root(state)
        return roots
