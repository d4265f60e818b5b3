"""A formula's fits under no pooling, complete pooling and empirical Bayes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats
from partialpool.compare.formulas.fixed_effects import FixedEffects
from partialpool.compare.formulas.maximum import Maximum, maximise
from partialpool.compare.formulas.variants import (
    LatentVariant,
    NormalVariant,
    Variant,
    centre_of,
    coefficient_probes,
    variant_of,
    with_roots,
)
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.scales import Values
from partialpool.engines.multilevel.sites import Sites
from partialpool.model.nesting import level_within
from partialpool.results import Solution

_PINNED = 1e10  # the precision of a coefficient that is held, over that of all the rows
# A row whose weight falls to this share of the hierarchy's is fitted by an infinite effect.
_SEPARATED = 1e-4
_BOUNDLESS = 100.0  # a variance on the link scale that only a separated coefficient has


@dataclass(frozen=True)
class Estimate:
    """A normal distribution of the layout's vector: see `Elimination.probes`."""

    values: Values
    mean: Floats
    probes: Floats
    normal: Elimination
    df: float = np.inf  # of Student's t, for the limits
    # The probes if the free effects' population were half as wide. Only what the data leave open
    # depends on that.
    narrower: Floats | None = None


class Methods:
    def __init__(self, engine: Multilevel, solution: Solution) -> None:
        self.engine, self.solution, self.model = engine, solution, variant_of(engine)
        # The hierarchy's scales and its vector there, at which the other methods hold or start.
        self.values = engine.scales.at((solution.rule.weights @ solution.rule.nodes)[None])
        self.vector = centre_of(engine.approximation(self.values))[0][0]
        factors = engine.data.factors
        self.inside = [
            [k for k, own in enumerate(factors) if k != at and level_within(own, outer) is not None]
            for at, outer in enumerate(factors)
        ]
        self._complete: dict[int, Maximum] = {}
        self._unpooled: dict[int, Estimate] = {}

    @property
    def estimates_sd(self) -> bool:
        return isinstance(self.model, NormalVariant) and self.model.engine.estimates_sd

    @cached_property
    def least_squares(self) -> FixedEffects:
        return FixedEffects(self.engine.layout, *self.engine.sites())

    def _flat(self, maximises: bool) -> Variant:
        return replace(self.model, prior=0 * self.model.prior, maximises=maximises)

    def _without_priors(self, held: dict[int, Floats], maximises: bool) -> Maximum:
        """A coefficient with no finite estimate would leave none of anything else, so then the
        coefficients keep the model's priors."""
        variant = self._flat(maximises)
        if isinstance(variant, LatentVariant):
            values, linear = with_roots(self.values, held), self.engine.layout.linear(self.vector)
            sites = variant.peak(values, linear[None])[1]
            probes = variant.eliminate(values, sites).probes()[1]
            own = probes[
                0, coefficient_probes(self.engine.layout), self.engine.layout.effect_count :
            ]
            if not (own**2).sum(axis=0).max(initial=0) < _BOUNDLESS:
                variant = replace(variant, prior=self.model.prior)
                sites = variant.peak(values, linear[None])[1]
            variant.start = sites
        return maximise(variant, self.values, held)

    @cached_property
    def maximum(self) -> Maximum:
        return self._without_priors({}, maximises=True)

    def empirical_bayes(self) -> Estimate:
        variant, values = self.maximum.search.variant, self.maximum.values
        normal = variant.fit(values).normal
        return Estimate(values, *variant.probes(normal), normal)

    def without(self, at: int) -> Maximum:
        """The model without this factor: by REML for measurements, as least squares divides by the
        residual degrees of freedom, and by ML otherwise, as a GLM is fitted."""
        if at not in self._complete:
            is_ml = isinstance(self.model, LatentVariant)
            self._complete[at] = self._without_priors({at: np.zeros(1)}, is_ml)
        return self._complete[at]

    def complete(self, at: int) -> Estimate:
        found, layout = self.without(at), self.engine.layout
        normal = found.search.variant.fit(found.values).normal
        is_plain = self.estimates_sd and len(layout.terms) == 1
        df = len(layout.fixed) - layout.fixed.shape[1] if is_plain else np.inf
        return Estimate(found.values, *normal.probes(), normal, df)

    def error_df(self, at: int) -> int:
        """The degrees of freedom of the variation against which a factor's levels are judged: that
        of the coarsest factor inside it or, if there is none, of the rows."""
        outside = [k for k in range(len(self.inside)) if k not in self.inside[at]]
        rank = self.least_squares.residual(outside).rank
        finer = [self.least_squares.residual([*outside, k]).rank for k in self.inside[at]]
        return min(finer, default=len(self.engine.layout.fixed)) - rank

    def unpooled(self, at: int) -> Estimate:
        if at not in self._unpooled:
            self._unpooled[at] = self._freed(at)
        return self._unpooled[at]

    def _freed(self, at: int) -> Estimate:
        """What a factor's effects cannot be told from is held at the hierarchy's estimate: the
        factors around it, and the coefficients of its traits. Beyond measurements so is every
        coefficient, since an effect for each level would bias them (Neyman and Scott 1948)."""
        layout, is_normal = self.engine.layout, isinstance(self.model, NormalVariant)
        weights = self.least_squares.weights
        if isinstance(self.model, NormalVariant):
            weights = self.model.weights(self.values)[0]
        rows = FixedEffects(layout, weights, 0 * weights)
        pinned = rows.confounded(at) if is_normal else np.eye(layout.fixed.shape[1])
        prior = np.pad(pinned @ pinned.T * _PINNED * weights.sum(), (0, 1))
        base, wide = self.vector.copy(), rows.wide_root(at)
        held = {k: np.zeros(1) for k, inside in enumerate(self.inside) if at in inside}
        for k in set(range(len(layout.terms))) - set(held):
            base[layout.span(k)] = 0
        variant = replace(self.model, prior=prior, base=base)
        if isinstance(variant, LatentVariant):
            values = with_roots(self.values, held | {at: wide})
            mean, sites = variant.peak(values, layout.linear(self.vector - base)[None])
            informed = sites.weights > np.maximum(_SEPARATED * weights, 2e-9)
            sites = Sites(sites.weights * informed, 0 * sites.shifts)
            normal, narrower = (
                variant.eliminate(with_roots(values, {at: own}), sites) for own in (wide, wide / 2)
            )
        else:
            values = maximise(variant, self.values, held | {at: wide}).values
            normal, narrower = (
                variant.fit(with_roots(values, {at: own})).normal for own in (wide, wide / 2)
            )
            mean = centre_of(normal)[0]
        df = self.error_df(at) if self.estimates_sd else np.inf
        return Estimate(values, base + mean, normal.probes()[1], normal, df, narrower.probes()[1])
