"""The other estimators for two arms' counts under their exact likelihood."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from partialpool.arrays import Floats, Ints, blocks, distinct_rows
from partialpool.compare.estimators.common_rate import CommonFit, fit_common, held_out_scores
from partialpool.compare.estimators.least_squares import extra_squares
from partialpool.compare.estimators.likelihood_intervals import likelihood_summaries
from partialpool.compare.estimators.protocol import (
    Estimates,
    Prediction,
    Source,
    Summaries,
    Variation,
)
from partialpool.compare.funnel_limits import Funnel
from partialpool.data.measures import has_zero_cell
from partialpool.engines.approximation import cell_moments
from partialpool.engines.arms import hypergeometric
from partialpool.engines.latent.two_arms import TwoArmCounts
from partialpool.integrate.conditionals import Conditional
from partialpool.integrate.effect_integral import integrate_effects
from partialpool.model.design import Design

_NEARLY_FLAT = 100.0  # times the default priors' sds: they only keep the search for a peak finite
_TAIL_POINTS = 2 * np.sinh(np.linspace(-4, 4, 65))  # in standard errors from a study's estimate


class TwoArmEstimators:
    tested: tuple[str, ...] = ("theta",)

    def __init__(self, engine: TwoArmCounts) -> None:
        self.engine, self.rows, data = engine, engine.rows, engine.data
        self.likelihood, self.groups = engine.comparisons.likelihood, np.arange(data.group_count)
        self.has_data = self.rows.sets.total(self.rows.size) > 0
        self.cost = 300.0 + 100 * data.row_count / data.group_count
        self.priors = self.rows.in_units(engine.proper_priors(engine.fixed_names))
        self.start = np.append(engine.start, np.zeros(len(data.covariates)))
        # Like `rows`, these run group after group.
        shown = data.take(self.rows.curve)
        assert shown.se is not None and shown.arms is not None
        self.arms, self.shown, self.precision = (
            shown.arms,
            shown.outcome,
            self.rows.size / shown.se**2,
        )

    def _offsets(self, fixed: Floats) -> Floats:
        """What the covariates add to each row's effect, beyond its group's `theta`."""
        return np.asarray((self.rows.design - self.engine.loadings(self.rows.group)) @ fixed)

    def _fixed(self, estimates: Estimates) -> Floats:
        return np.array([estimates[name] for name in self.engine.fixed_names])

    def _means(self, values: Floats, weights: Floats) -> Floats:
        """By group, along the last axis; NaN for one with no weight."""
        totals = self.rows.sets.total(weights)
        return self.rows.sets.total(values * weights) / np.where(totals > 0, totals, np.nan)

    def _differences(self, offsets: Floats, probabilities: Floats) -> Floats:
        """Observed risk differences. As in Newcombe's interval, each limit lies as far from the
        estimate as the root sum of squares of the distances to the arms' own Wilson limits."""
        arms, sets = self.arms, self.rows.sets
        shares = arms.weights / sets.spread(sets.total(arms.weights))
        z = np.append([-1, 1], ndtri(probabilities))[:, None]
        signed, risk, n = z[:, None] * np.array([[1], [-1]]), arms.events / arms.trials, arms.trials
        half = signed * np.sqrt(risk * (1 - risk) / n + signed**2 / (4 * n**2))
        wilson = (risk + signed**2 / (2 * n) + half) / (1 + signed**2 / n)
        distance = np.sqrt(sets.total(shares**2 * ((wilson - risk) ** 2).sum(axis=1)))
        estimate = sets.total(shares * (self.shown - offsets))
        limits = estimate + np.sign(z) * distance
        return np.column_stack([estimate, distance[:2].mean(axis=0), limits[2:].T])

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        rows, offsets = self.rows, self._offsets(self._fixed(estimates))
        if not self.likelihood.is_ratio:  # its likelihood borrows the other studies' baselines
            return {"theta": self._differences(offsets, probabilities)}

        def height(theta: Floats) -> Floats:
            return rows.sets.total(rows.log_kernel((rows.sets.spread(theta) + offsets) / rows.unit))

        reach = self.likelihood.reach
        return {"theta": likelihood_summaries(height, len(self.groups), reach, probabilities)}

    @cached_property
    def _common(self) -> CommonFit:
        """By maximum likelihood, in the rows' units."""
        defaults = [self.engine.default_priors[name] for name in self.engine.fixed_names]
        return fit_common(self.rows, self.rows.in_units(defaults, _NEARLY_FLAT), self.start)

    def pooled(self, probabilities: Floats) -> Summaries:
        """With covariates, the likelihood is followed along the line on which, by its curvature at
        the peak, the other fixed effects are at their best."""
        rows, common, loadings = self.rows, self._common, self.engine.loadings(self.groups)
        first, kind = distinct_rows(*loadings.T)
        found = np.empty((len(first), 2 + len(probabilities)))
        for block in blocks(len(first), len(rows.size)):
            loading = loadings[first[block]]
            line = np.linalg.solve(common.curvature, loading.T).T.astype(np.float64)
            line /= (line * loading).sum(axis=1, keepdims=True)

            def height(theta: Floats, loading: Floats = loading, line: Floats = line) -> Floats:
                moved = theta / rows.unit - loading @ common.fixed
                fixed = common.fixed + moved[..., None] * line
                return np.asarray(rows.log_kernel(rows.linear(fixed)).sum(axis=-1))

            reach = self.likelihood.reach
            found[block] = likelihood_summaries(height, len(loading), reach, probabilities)
        return {"theta": found[kind]}

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        at = self.engine.natural(nodes)
        return {"theta": (at.located.effect_sd[:, units] / at.scales["tau"][:, None]) ** 2}

    def log_likelihood(self, nodes: Floats) -> Floats:
        return self.engine.log_density(nodes) - self.engine.natural(nodes).log_prior

    def empirical_bayes(
        self, maximum: Floats, units: Ints
    ) -> tuple[dict[str, Conditional], dict[str, Floats]]:
        return self.engine.conditional(maximum[None], units), self.shrinkage(maximum[None], units)

    def rests_on_maximum(self) -> bool:
        return True

    def variation(self, estimates: Estimates) -> Variation:
        rows, weighted = self.rows, self.precision * self.shown
        information, means, within = cell_moments(
            rows.group, len(self.groups), rows.design[:, 1:], self.precision, weighted
        )
        within[-1, -1] = weighted @ self.shown  # it cancels, but must keep each side positive
        between = np.sqrt(information)[:, None] * means
        found = extra_squares(
            between, int(self.has_data.sum()), within, within + between.T @ between
        )
        sparse = int(rows.size @ has_zero_cell(self.arms.events, self.arms.trials))
        note = (
            f"The test needs approximate estimates, and {sparse:,} of {int(rows.size.sum()):,} "
            "comparisons have a zero cell, so the p-value is only a rough guide."
        )
        sources = (Source("between groups", *found),)
        return Variation("Cochran's Q", sources, has_i_squared=True, notes=(note,) * bool(sparse))

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        own = self._means(self.shown - self._offsets(self._fixed(estimates)), self.precision)
        precision = np.sqrt(self.rows.sets.total(self.precision))
        centres = self.pooled(np.array([0.5]))["theta"][:, 0]
        centre = centres.mean() if np.isfinite(centres).all() else estimates["overall"]
        label, adjusted = "precision (1 / standard error)", bool(self.engine.data.covariates)
        return (Funnel("theta", own, precision, label, float(centre), adjusted),)

    def observed_expected(self, estimates: Estimates) -> None:
        return None

    @cached_property
    def _tails(self) -> tuple[Floats, Floats]:
        """Values of each group's `theta`, and at each the mid-p area below its treated events.

        Several comparisons are joined by a weighted sum of their areas' normal scores.
        """
        rows, comparisons = self.rows, self.engine.comparisons
        offsets = self._offsets(self.engine.approximation.origin)
        weights = self.precision + ~self.has_data[rows.group]
        se = rows.sets.total(weights) ** -0.5
        theta = self._means(self.shown - offsets, weights) + se * _TAIL_POINTS[:, None]
        effects = np.empty((len(theta), len(offsets)))
        effects[:, rows.curve] = rows.sets.spread(theta) + offsets
        areas = hypergeometric.mid_p_below(comparisons.arms, comparisons.log_odds_ratios(effects))
        scores = ndtri(areas[:, rows.curve].clip(1e-15, 1 - 1e-15))
        return theta, ndtr(rows.sets.total(np.sqrt(weights) * scores) * se)

    def _below(self, centres: Floats, tau: Floats, groups: Ints) -> Floats:
        """The mean of those areas when `theta` is normal, with straight lines between the values.

        The mean of max(x − θ, 0) is τ (z Φ(z) + φ(z)), where z = (x − centre) / τ.
        """
        theta, areas = (values[:, None, groups] for values in self._tails)
        z = (theta - centres) / tau[:, None]
        ramps = tau[:, None] * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        slopes = np.diff(areas, axis=0) / np.diff(theta, axis=0)
        return np.asarray(areas[-1] - (slopes * np.diff(ramps, axis=0)).sum(axis=0))

    def predict(self, source: Self, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        engine, log_score = self.engine, np.empty((len(nodes), len(groups)))
        below = np.full((*log_score.shape, 1), np.nan)
        for k in blocks(len(nodes), len(groups) * len(_TAIL_POINTS) + len(self.groups)):
            at = source.engine.natural(nodes[k])
            tau, (likelihood, cost) = at.scales["tau"], engine.likelihood_given(at.fixed, groups)
            rough, bend = at.located.rough(groups), engine.bend(groups)
            log_score[k] = integrate_effects(likelihood, tau, *rough, cost, bend=bend).log_mass
            if tails:
                below[k, :, 0] = self._below(at.fixed @ engine.loadings(groups).T, tau, groups)
        return Prediction(log_score, below)

    def without(self, group: int) -> Design:
        data = self.engine.data
        return replace(data, size=data.size * (data.group != group))

    def complete_log_scores(self) -> Floats:
        return held_out_scores(
            self.rows, self.priors, fit_common(self.rows, self.priors, self.start)
        )
