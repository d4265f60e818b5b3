"""The other estimators of the logistic engine. Rates are standardised to the whole case mix."""

from typing import Self

import numpy as np
from scipy.special import expit, softmax

from partialpool.arrays import Floats, Ints, blocks
from partialpool.compare.estimators.count_laws import UnequalRisks, below_at_random_level
from partialpool.compare.estimators.counts import Counts
from partialpool.compare.estimators.protocol import Estimates, Prediction, Summaries
from partialpool.compare.funnel_limits import Funnel, ProportionFunnel
from partialpool.engines.count_rows import CountRows
from partialpool.engines.latent.logistic import Logistic
from partialpool.integrate.effect_integral import InnerRule, integrate_effects

UNSEEN = InnerRule(0.6, 7)  # for the normal effect of a group that is held out


class AdjustedRisks(Counts):
    engine: Logistic
    rows: CountRows
    tested: tuple[str, ...] = ("theta",)

    def __init__(self, engine: Logistic) -> None:
        self.engine = engine
        super().__init__(engine.glm, engine.proper_priors(engine.fixed_names))
        self.cost = 1500 + 50 * engine.rows.row_count / engine.rows.group_count

    def _standardised(self, estimates: Estimates, effects: Floats) -> Floats:
        """Each group's published rate, at each of its effects. An infinite one gives 0 or 1."""
        standard, finite = self.engine.standard, np.isfinite(effects)
        state = {name: np.array([value]) for name, value in estimates.items()}
        logits = standard.logits(state, np.where(finite, effects, 0)[None], standard.traits)[0]
        return np.asarray(expit(np.where(finite, logits, effects)))

    def _linear(self, estimates: Estimates) -> Floats:
        return self.rows.linear(np.append(estimates["mu"], self.coefficients(estimates)))

    def _effects(self, estimates: Estimates, rates: Floats) -> Floats:
        """The effects with which the groups' own cases would give these crude rates."""
        return self.rows.shifts(self._linear(estimates), self.rows.group, rates)

    def _crude(self) -> Floats:
        return self.observed / np.where(self.has_data, self.size, np.nan)

    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries:
        """Jeffreys' interval of the crude rate, carried to the effect and to the adjusted rate."""
        crude = self._crude()
        effect, bounded = self._effects(estimates, crude), (crude > 0) & (crude < 1)
        linear = self._linear(estimates)
        linear += np.where(bounded, effect, 0)[self.rows.group]
        variance = np.where(bounded, self.rows.sets.total(self.rows.moments(linear)[1]), np.nan)
        # Unequal risks make a total vary less, as more trials at one risk would.
        trials = np.where(bounded, self.size**2 * crude * (1 - crude) / variance, self.size)
        rates = self.rows.summaries(crude * trials, trials, probabilities)
        effects = np.column_stack([effect, *(self._effects(estimates, q) for q in rates.T[2:])])
        theta = self._standardised(estimates, effects)
        stretch = (theta[:, -1] - theta[:, 1]) / (rates[:, -1] - rates[:, 2])
        effects[~bounded] = np.nan
        return {
            "effect": np.insert(effects, 1, variance**-0.5, axis=1),
            "theta": np.insert(theta, 1, rates[:, 1] * stretch, axis=1),
        }

    def pooled(self, probabilities: Floats) -> Summaries:
        trials = self.size.sum(keepdims=True)
        rate = self.observed.sum() / trials
        variance = self.rows.moments(self.rows.calibrated(self.rows.linear(self.common.fixed)))[1]
        if variance.any():
            trials = trials**2 * rate * (1 - rate) / variance.sum()
        if self.engine.standard.is_moderated:
            common = dict(zip(self.engine.fixed_names, self.common.fixed, strict=True))
            rate = self._standardised(common, np.zeros(len(self.size)))
            trials = trials * self.pooled_worth()
        theta = self.rows.summaries(rate * trials, trials, probabilities)
        return {"effect": np.zeros_like(theta), "theta": theta}

    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]:
        rate = float(self.observed.sum() / self.size.sum())
        variance = self.rows.moments(self.rows.calibrated(self.case_mix(estimates)))[1]
        trials = self.size
        if variance.any():  # those at the common rate that would give as precise an estimate
            slope = variance.sum() / self.size.sum()
            trials = self.rows.sets.total(variance) * rate * (1 - rate) / slope**2
        estimate = self._standardised(estimates, self._effects(estimates, self._crude()))
        label = "effective number of cases" if self.adjusted else "trials"
        trials = np.where(self.has_data, trials, np.nan)
        return (ProportionFunnel("theta", estimate, trials, label, rate, self.adjusted),)

    def log_likelihood(self, nodes: Floats) -> Floats:
        return self.engine.log_density(nodes) - self.engine.natural(nodes).log_prior

    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]:
        at = self.engine.natural(nodes)
        share = (at.located.effect_sd[:, units] / at.tau[:, None]) ** 2
        return {"effect": share, "theta": share}

    def predict(self, source: Self, nodes: Floats, groups: Ints, tails: bool) -> Prediction:
        sets = self.rows.sets.select(groups)
        rows, count = self.rows.take(sets.items), len(sets.items)
        weights = softmax(UNSEEN.log_weights - UNSEEN.z**2 / 2)[:, None]
        log_score = np.empty((len(nodes), len(groups)))
        below = np.full((*log_score.shape, 1), np.nan)
        for k in blocks(len(nodes), count * len(weights) + len(self.size)):
            at = source.engine.natural(nodes[k])
            tau, linear = at.tau, rows.linear(at.fixed)[:, None]

            def likelihood(which: Ints, effects: Floats, linear: Floats = linear) -> Floats:
                return UnequalRisks(rows, sets, linear[which]).log_mass(effects)

            rough = at.located.rough(groups)
            log_score[k] = integrate_effects(likelihood, tau, *rough, count).log_mass
            if tails:
                levels = tau[:, None, None] * UNSEEN.z[:, None] * np.ones(len(groups))
                law = UnequalRisks(rows, sets, linear)
                below[k, :, 0] = below_at_random_level(law, levels, weights, log_score[k])
        return Prediction(log_score, below)
