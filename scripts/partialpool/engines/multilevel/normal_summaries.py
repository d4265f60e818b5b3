"""With the identity link, every published quantity is normal given the scales."""

import numpy as np

from partialpool.arrays import Floats, blocks, map_blocks
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.estimands import Average, Levels
from partialpool.engines.multilevel.gaussian import GaussianFormula
from partialpool.engines.multilevel.layout import sums_by
from partialpool.engines.multilevel.publishing import Publisher
from partialpool.integrate.conditionals import Normal
from partialpool.model.nesting import level_within

Moments = tuple[Floats, Floats]  # means and variances, each (K, M)


class Given:
    """The effects' posterior at some nodes, as its mean and then `Elimination.probes`."""

    def __init__(self, engine: Multilevel, mean: Floats, probes: Floats) -> None:
        self.engine, layout = engine, engine.layout
        self.raw, self.coefficients = engine.published_vector(
            np.concatenate([mean[:, None], probes], axis=1)
        )
        self.coefficients[:, 0] += engine.origin
        self.dense = 1 + len(layout.dense)  # the mean and the dense entries' probes come first

    def coefficient_moments(self) -> Moments:
        return self.coefficients[:, 0], (self.coefficients[:, 1:] ** 2).sum(axis=1)

    def _flat(self, values: Floats) -> Floats:
        return values.reshape(len(values) * values.shape[1], values.shape[-1])

    def effects(self, publisher: Publisher) -> Moments:
        own = self.raw[..., self.engine.layout.span(publisher.position)]
        return own[:, 0], np.einsum("ksm,ksm->km", own[:, 1:], own[:, 1:])

    def _nest_variance(
        self,
        publisher: Publisher,
        average: Average,
        local: Floats,
        of_others: Floats,
        has_effects: bool,
    ) -> Floats:
        """A mean over other factors' levels moves with the noise of every group of the nest. Each
        level shares with it only that of the group which it lies in."""
        layout, factors, found = self.engine.layout, self.engine.data.factors, 0 * local[:, 0]
        probe = self.dense
        for depth, at in enumerate(layout.nest):
            inside = layout.nest[: depth + 1]
            places = np.concatenate([layout.places(own).ravel() for own in inside])
            groups = np.concatenate(
                [np.tile(layout.holders(own, at), layout.terms[own].width) for own in inside]
            )
            holder = level_within(factors[publisher.position], factors[at]) if has_effects else None
            for _ in range(layout.terms[at].width):
                moves = self.raw[:, probe][:, None, places] * average.others[:, places]
                by_group = sums_by(groups, self._flat(moves), layout.terms[at].levels)
                by_group = by_group.reshape(*moves.shape[:2], layout.terms[at].levels)
                found += ((of_others @ (by_group @ by_group.mT)) * of_others).sum(axis=2)
                if holder is not None:
                    shared = np.einsum("ktm,mt->km", by_group[..., holder], of_others)
                    found += local[:, probe] * (local[:, probe] + 2 * shared)
                probe += 1
        return found

    def average(self, publisher: Publisher, average: Average, levels: Levels | None) -> Moments:
        """Of these levels or, if there are none, of the typical one."""
        of_fixed, of_others = average.loadings(levels or publisher.mix.typical)
        if levels is None:
            of_fixed, of_others = of_fixed.mean(axis=0)[None], of_others.mean(axis=0)[None]
        local = self.coefficients @ of_fixed.T
        if levels is not None:
            local += np.reshape(average.of_effects(levels), local.shape)
        dense = local[:, : self.dense] + self.raw[:, : self.dense] @ average.others.T @ of_others.T
        variance = np.einsum("ksm,ksm->km", dense[:, 1:], dense[:, 1:])
        variance += self._nest_variance(publisher, average, local, of_others, levels is not None)
        return dense[:, 0] + average.constant, variance

    def population(self) -> list[Moments]:
        return [self.coefficient_moments()] + [
            self.average(publisher, publisher.averages[name], None)
            for publisher in self.engine.standard.publishers
            for name in publisher.overall_of.values()
        ]

    def levels(self, publisher: Publisher) -> list[Moments]:
        levels = publisher.mix.seen(self._flat(self.raw), np.arange(publisher.mix.typical.count))
        names = [own.name for own in publisher.estimands if own.name in publisher.averages]
        return [
            self.effects(publisher),
            *(self.average(publisher, publisher.averages[n], levels) for n in names),
        ]


def population_names(engine: GaussianFormula) -> list[str]:
    """Those of population.csv that are normal given the scales."""
    return engine.locations.names + [
        row for own in engine.standard.publishers for row in own.overall_of
    ]


def given_nodes(
    engine: GaussianFormula,
    nodes: Floats,
    factors: list[int],
    with_population: bool,
    cores: int = 1,
) -> Normal:
    """A column for each of `population_names`, if wanted, and each row of these factors' tables."""
    held = engine.layout.size * (len(engine.layout.dense) + len(engine.layout.paths[0]))

    def at_nodes(block: slice) -> list[Floats]:
        given = Given(engine, *engine.approximation(engine.scales.at(nodes[block])).probes())
        found = given.population() if with_population else []
        found += [own for at in factors for own in given.levels(engine.standard.publishers[at])]
        return [np.hstack(own) for own in zip(*found, strict=True)]

    parts = map_blocks(at_nodes, blocks(len(nodes), held), cores)
    mean, variance = (np.vstack(own) for own in zip(*parts, strict=True))
    return Normal(mean, variance.clip(1e-300))
