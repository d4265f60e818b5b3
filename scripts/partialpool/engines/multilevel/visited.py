"""The rows that a formula's density visits one by one, and what stands for any others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from partialpool.arrays import Floats, Ints
from partialpool.engines.multilevel.layout import Layout, Moments, Term
from partialpool.engines.multilevel.sites import Sites
from partialpool.engines.series import Series, sum_rows
from partialpool.model.likelihoods.protocol import CountLikelihood, LatentLikelihood
from partialpool.ragged import Ragged, sets_of


@dataclass(frozen=True)
class Summed:
    """Rows whose linear predictors move so little that their normal sites serve at any scales."""

    series: Series
    sites: Sites  # by row of the engine; 0 for those that are visited
    moments: Moments


@dataclass(frozen=True)
class VisitedRows:
    layout: Layout
    outcome: Floats
    size: Floats
    offset: Floats
    summed: Summed | None = None

    @property
    def inner(self) -> Term:
        return self.layout.terms[self.layout.nest[0]]

    @cached_property
    def members(self) -> Ragged:
        return sets_of(self.inner.index)

    def moments(self, sites: Sites) -> Moments:
        """Of these rows' sites, and of the summed rows'."""
        own = self.layout.moments(sites.weights, sites.shifts)
        if not self.summed:
            return own
        rest = self.summed.moments
        nest = [a + b for a, b in zip(own.nest, rest.nest, strict=True)]
        return Moments(nest, own.dense + rest.dense)

    def with_summed_sites(self, sites: Sites) -> Sites:
        """For every row of the engine, at one node."""
        if not self.summed:
            return sites
        found = Sites(self.summed.sites.weights.copy(), self.summed.sites.shifts.copy())
        is_visited = ~self.summed.series.is_summed
        found.weights[:, is_visited], found.shifts[:, is_visited] = sites.weights, sites.shifts
        return found

    def levels(self, vector: Floats, groups: Ints | slice = slice(None)) -> Floats:
        """With only intercepts varying, the sum of each innermost group's effects."""
        return np.asarray(vector[..., self.layout.paths[0][:, groups]].sum(axis=-2))

    def may_sum(self, likelihood: LatentLikelihood) -> bool:
        has_slopes = any((term.columns != 1).any() for term in self.layout.terms)
        return likelihood.is_additive and not has_slopes and not self.layout.crossed

    def fewer(self, likelihood: LatentLikelihood, vector: Floats, sites: Sites) -> VisitedRows:
        """With all rows summed that can be. The vector and the sites are those at the mode."""
        layout, counts = self.layout, (self.outcome, self.size)
        fit = vector[layout.effect_count :], self.levels(vector)
        of_counts = cast(CountLikelihood, likelihood)
        series = sum_rows(of_counts, self.inner.index, counts, layout.fixed, self.offset, fit)
        if not series:
            return self
        kept = ~series.is_summed
        own = Sites(sites.weights * series.is_summed, sites.shifts * series.is_summed)
        terms = [replace(t, index=t.index[kept], columns=t.columns[kept]) for t in layout.terms]
        return VisitedRows(
            Layout(terms, np.asfortranarray(layout.fixed[kept]), layout.nest),
            self.outcome[kept],
            self.size[kept],
            self.offset[kept],
            Summed(series, own, layout.moments(own.weights, own.shifts)),
        )
