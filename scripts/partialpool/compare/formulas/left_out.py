"""Given the scales: each level's or row's predictive score from the other rows, and tail areas."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from partialpool.arrays import Bools, Floats, Ints, sum_by
from partialpool.compare.formulas.removal import CANCELLED, Removal
from partialpool.compare.formulas.variants import (
    LatentFit,
    LatentVariant,
    RowTerms,
    Variant,
    coefficient_probes,
    row_variances,
    terms_of,
)
from partialpool.engines.multilevel.layout import sums_by
from partialpool.engines.multilevel.scales import Values
from partialpool.engines.multilevel.sites import Sites
from partialpool.model.nesting import level_within

_LONGEST_STEP = 2.0  # in Newton steps. With no events there is no peak, and this gives the mid-p.
_LARGEST, _DEAREST = 30_000_000, 3e9  # the numbers in one level's matrix, and the work on all
_GOLDEN, _SECTIONS = (5**0.5 - 1) / 2, 11


@dataclass(frozen=True)
class Predicted:
    log_score: Floats  # (K, M), less the constants of the rows
    below: Floats  # (K, M, tested): the area below the result in each; NaN where there is none
    # (K, M): how far the coefficients move without these rows, as a squared distance in sds. Rows
    # that are not normal keep their sites, which serve only near where they were made.
    pull: Floats


def _highest(height: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Floats:
    """The maximum of each of many curves over steps up to the longest, by golden sections."""
    low, width = np.full(shape, -7.0), 7 + np.log(_LONGEST_STEP)
    left, right = (height(np.exp(low + share * width)) for share in (1 - _GOLDEN, _GOLDEN))
    for _ in range(_SECTIONS):
        rises = right > left
        low, width = low + rises * (1 - _GOLDEN) * width, _GOLDEN * width
        fresh = height(np.exp(low + np.where(rises, _GOLDEN, 1 - _GOLDEN) * width))
        left, right = np.where(rises, right, fresh), np.where(rises, fresh, left)
    return np.maximum(left, right).clip(0)


class LeftOut(ABC):
    """A way to split the rows into groups."""

    index: Ints  # by row of the data: its group
    tested = 0  # the tail areas of a group
    is_affordable = True  # if not, `predict` gives tail areas but no scores

    def __init__(self, variant: Variant) -> None:
        self.variant = variant

    @property
    def cost(self) -> float:
        layout = self.variant.engine.layout
        return self.variant.cost + len(layout.fixed) * 2.0 * (10 + len(layout.dense))

    @abstractmethod
    def predict(self, values: Values, groups: Ints) -> Predicted: ...

    def kept_without(self, group: int) -> Bools | None:
        """The rows of the layout; None if the group has only a part of one."""
        row_of = self.variant.row_of
        kept = np.ones(len(self.variant.kept), dtype=bool)
        kept[row_of[self.index == group]] = False
        return kept if kept[row_of[self.index != group]].all() else None


class Levels(LeftOut):
    def __init__(self, variant: Variant, factor: int, tails: bool) -> None:
        super().__init__(variant)
        layout = variant.engine.layout
        self.term, self.index = layout.terms[factor], variant.engine.data.factors[factor].index
        self.tested, self.removal = tails * self.term.width, Removal(layout, self.term.index)
        factors = variant.engine.data.factors
        self.inner = [
            at
            for at in layout.nest
            if at != factor and level_within(factors[at], factors[factor]) is not None
        ]
        self.is_affordable = self.removal.largest < _LARGEST and self.removal.cost < _DEAREST

    @property
    def cost(self) -> float:
        of_tails = 50 * self.tested * len(self.term.index) * isinstance(self.variant, LatentVariant)
        return super().cost + self.is_affordable * self.removal.cost + of_tails

    def _totals(self, by_row: Floats) -> Floats:
        return sums_by(self.term.index, by_row, self.term.levels)

    def _contrasts(self, weights: Floats) -> list[Floats]:
        """The varying columns, each less its fit on the earlier ones within a level. So they weigh
        a level's mean and then its slopes. One that a level cannot show is 0 there."""
        found: list[Floats] = []
        for column in self.term.columns.T[: self.tested]:
            left = column + 0 * weights
            for earlier in found:
                squares = self._totals(weights * earlier**2).clip(1e-300)
                fit = self._totals(weights * earlier * left) / squares
                left = left - earlier * fit[:, self.term.index]
            shown = self._totals(weights * left**2) > CANCELLED * self._totals(weights * column**2)
            found.append(left * shown[:, self.term.index])
        return found

    def _beyond_inner(self, contrast: Floats, weights: Floats, probes: Floats) -> Floats:
        """A contrast less what the factors inside this one would take of it. Their levels then
        count as in generalised least squares, and one high count cannot outweigh the rest."""
        layout = self.variant.engine.layout
        found, probe = contrast, len(layout.dense)
        for term in (layout.terms[at] for at in self.inner):
            for moves in layout.linear(probes[:, probe : probe + term.width]).transpose(1, 0, 2):
                taken = sums_by(term.index, moves * weights * contrast, term.levels)
                found = found - moves * taken[:, term.index]
            probe += term.width
        return found

    def _score_statistic(self, contrast: Floats, terms: RowTerms, probes: Floats) -> Floats:
        """For a shift of the level's own along the contrast. It needs no matrix for the level."""
        weighted = terms.weights * contrast
        variance = self._totals(weighted * contrast) - self.removal.variances(probes, weighted)
        return np.asarray(self._totals(contrast * terms.slopes) / np.sqrt(variance))

    def _signed_root(
        self, values: Values, terms: RowTerms, mean: Floats, move: Floats, z: Floats
    ) -> Floats:
        """Of twice the gain in log density if the level's rows are free to go along `move`.

        Under the sites the best step is `move` itself, and the signed root is `z`. Sites are far
        off in a tail, so the step is sought again with the true likelihood.
        """
        assert isinstance(self.variant, LatentVariant)
        of_rows = self.variant.log_likelihood(values)
        here = of_rows(mean)

        def gain(step: Floats) -> Floats:
            moved = move * step[:, self.term.index]
            of_sites = moved * (terms.slopes - terms.weights * moved / 2)
            excess = self._totals(of_rows(mean + moved) - here - of_sites)
            return np.asarray(np.nan_to_num(z**2 * step * (1 - step / 2) + excess, nan=-np.inf))

        return np.asarray(np.sign(z) * np.sqrt(2 * _highest(gain, z.shape)))

    def predict(self, values: Values, groups: Ints) -> Predicted:
        variant, layout = self.variant, self.variant.engine.layout
        fit = variant.fit(values)
        centre, probes = fit.normal.probes()
        mean, is_normal = layout.linear(centre), not isinstance(variant, LatentVariant)
        terms = variant.terms(
            values, fit, mean, 0 * mean if is_normal else row_variances(layout, probes)
        )
        roots, contrasts = np.sqrt(terms.weights), self._contrasts(terms.weights)
        if not self.is_affordable:
            below = np.empty((len(mean), len(groups), self.tested))
            for at, contrast in enumerate(contrasts):
                below[..., at] = ndtr(self._score_statistic(contrast, terms, probes)[:, groups])
            return Predicted(np.full(below.shape[:2], np.nan), below, np.zeros(below.shape[:2]))
        contrasts = [self._beyond_inner(own, terms.weights, probes) for own in contrasts]
        sides = np.stack([terms.slopes / roots, *(roots * own for own in contrasts)], axis=2)
        logs, products = self.removal.products(probes, roots, sides, groups)
        log_score = self._totals(terms.heights)[:, groups] + (logs - products[..., 0, 0]) / 2
        below, pull = np.empty((*logs.shape, self.tested)), np.zeros(logs.shape)
        for at, contrast in enumerate(contrasts, 1):
            residual = self._totals(contrast * terms.slopes)
            variance = self._totals(terms.weights * contrast**2)
            residual[:, groups] += products[..., 0, at]
            variance[:, groups] += products[..., at, at]
            z = residual / np.sqrt(variance)
            if not is_normal:
                move = contrast * np.nan_to_num(residual / variance)[:, self.term.index]
                z = self._signed_root(values, terms, mean, move, z)
            below[..., at - 1] = ndtr(z[:, groups])
        for probe in () if is_normal else probes[:, coefficient_probes(layout)].transpose(1, 0, 2):
            pull += self._totals(layout.linear(probe) * terms.slopes)[:, groups] ** 2
        return Predicted(log_score, below, pull)


class Rows(LeftOut):
    """Each row of the data by itself, for which the matrices of removal.py are numbers."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(variant)
        self.index = np.arange(variant.engine.data.row_count)

    @property
    def cost(self) -> float:
        return super().cost + 40 * len(self.index)

    def _unsummed(self, values: Values, fit: LatentFit, mean: Floats, variance: Floats) -> RowTerms:
        """Rows are summed only under a canonical link. There a row's log likelihood is its share of
        the sum's, plus its excess count times η, and its site is split off in the same way."""
        assert isinstance(self.variant, LatentVariant)
        engine, row_of = self.variant.engine, self.variant.row_of
        data, sums = engine.data, engine.rows
        share = np.divide(data.size, sums.size[row_of].clip(1e-300))
        excess = data.outcome - share * sums.outcome[row_of]
        sites = Sites(
            fit.sites.weights[:, row_of] * share, fit.sites.shifts[:, row_of] * share + excess
        )
        of_rows = partial(engine.likelihood_at(values).log_likelihood, data.outcome, data.size)
        return terms_of(lambda x: of_rows(x + engine.offset[row_of]), sites, mean, variance)

    def predict(self, values: Values, groups: Ints) -> Predicted:
        variant, layout = self.variant, self.variant.engine.layout
        fit = variant.fit(values)
        centre, probes = fit.normal.probes()
        mean, variance = (
            own[:, variant.row_of] for own in (layout.linear(centre), row_variances(layout, probes))
        )
        if isinstance(fit, LatentFit):
            terms = self._unsummed(values, fit, mean, variance)
        else:
            terms = variant.terms(values, fit, mean, variance)
        left = 1 - terms.weights * variance
        left[left < CANCELLED] = np.nan
        found = (terms.heights + (np.log(left) - terms.slopes**2 * variance / left) / 2)[:, groups]
        return Predicted(found, np.empty((*found.shape, 0)), np.zeros(found.shape))


def row_constants(variant: Variant, values: Values, index: Ints) -> Floats:
    """By group, what makes its score the log probability or density of the outcomes as read."""
    data, likelihood = variant.engine.data, variant.engine.model.likelihood
    if isinstance(variant, LatentVariant):
        bound = variant.engine.likelihood_at(values)
        linear = np.full((1, data.row_count), bound.rough_level(data.outcome, data.size))
        found = bound.log_density(data.outcome, bound.mean(linear), data.size)
        found = (found - bound.log_likelihood(data.outcome, data.size, linear))[0]
    else:  # the log of the link's slope, as the density at its centre shows it
        found = likelihood.log_density(data.outcome, data.outcome, np.ones(1))
        found += np.log(2 * np.pi) / 2
    return sum_by(index, np.where(data.size > 0, found, 0), int(index.max()) + 1)
