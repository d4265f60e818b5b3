"""Each comparison's exact likelihood of its effect, and what else its counts can be asked.

Effects have shape (values, comparisons).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from partialpool.arrays import Floats
from partialpool.data.measures import estimates_to_show
from partialpool.engines.arms import hypergeometric
from partialpool.engines.arms.baselines import (
    estimate_baselines,
    integrate_baselines,
    overall_risks,
    risks_at,
)
from partialpool.engines.arms.curves import Curves, Knots
from partialpool.model.arms import Arms
from partialpool.model.likelihoods.by_measure import EXACT
from partialpool.model.likelihoods.two_arms import TwoArms, TwoBinomials


class GivenTotals:
    """For the odds ratio, which needs no baseline."""

    def __init__(self, likelihood: TwoArms, arms: Arms) -> None:
        self.likelihood, self.arms = likelihood, arms

    def log_likelihood(self, effects: Floats) -> Floats:
        return hypergeometric.log_probability(self.arms, effects)

    def log_odds_ratios(self, effects: Floats) -> Floats:
        return effects

    @property
    def bend(self) -> Floats:
        """By comparison: its log likelihood is nearly a parabola over shorter ranges than this."""
        return np.ones(len(self.arms.weights))

    @property
    def unit(self) -> float:
        """An effect that is about as large as a log odds ratio of 1."""
        overall, own = (
            overall_risks(self.arms).mean(),
            (self.arms.events / self.arms.trials).mean(0),
        )
        # Large studies of rare events must not set the scale for small ones of common events.
        return self.likelihood.unit(float(max(overall * (1 - overall), np.mean(own * (1 - own)))))

    def replicate(self, effects: Floats, rng: np.random.Generator) -> Floats:
        """Events in comparisons like these, with shape (2, values, comparisons)."""
        return hypergeometric.draw_events(self.arms, effects, rng)

    def simulate(self, effects: Floats, rng: np.random.Generator) -> Floats:
        """The same, exactly as the likelihood has it."""
        return self.replicate(effects, rng)

    @cached_property
    def curves(self) -> Curves:
        estimate, se = estimates_to_show(self.likelihood.measure, self.arms)
        knots = Knots(estimate, 2 * se, self.bend / 2, self.likelihood.reach)
        informative = self.likelihood.informative(self.arms)

        def function(effects: Floats) -> Floats:
            found = self.log_likelihood(effects)
            return np.where(informative, found, found[len(found) // 2])  # flat to the last digit

        return Curves(knots, function)

    def at(self, effects: Floats) -> Floats:
        """`log_likelihood` from the table."""
        return self.curves(effects, np.arange(effects.shape[-1]))


class OverBaselines(GivenTotals):
    """For the risk ratio and the risk difference."""

    likelihood: TwoBinomials

    def __init__(self, likelihood: TwoBinomials, arms: Arms) -> None:
        self.baselines = arms.baselines or estimate_baselines(likelihood, arms)
        super().__init__(likelihood, replace(arms, baselines=self.baselines))

    def log_likelihood(self, effects: Floats) -> Floats:
        return integrate_baselines(self.likelihood, self.arms, self.baselines, effects)[0]

    @cached_property
    def _own_baselines(self) -> Floats:
        estimates = estimates_to_show(self.likelihood.measure, self.arms)[0][None]
        return integrate_baselines(self.likelihood, self.arms, self.baselines, estimates)[1]

    def log_odds_ratios(self, effects: Floats) -> Floats:
        """Those that these effects come to, at each comparison's own baseline."""
        risks = risks_at(self.likelihood, self.arms.shares, self._own_baselines, effects)
        return np.asarray(risks.log_odds[0] - risks.log_odds[1])

    @cached_property
    def bend(self) -> Floats:
        return self.likelihood.bend(expit(self._own_baselines[0]))

    def _draw(self, baseline: Floats, effects: Floats, rng: np.random.Generator) -> Floats:
        risks = risks_at(self.likelihood, self.arms.shares, baseline, effects).event.clip(0, 1)
        return rng.binomial(self.arms.trials[:, None].astype(np.int64), risks).astype(np.float64)

    def replicate(self, effects: Floats, rng: np.random.Generator) -> Floats:
        return self._draw(self._own_baselines, effects, rng)

    def simulate(self, effects: Floats, rng: np.random.Generator) -> Floats:
        baseline = rng.normal(self.baselines.mean, self.baselines.sd, effects.shape)
        return self._draw(baseline, effects, rng)


def comparisons_of(measure: str, arms: Arms | None) -> GivenTotals:
    assert arms is not None
    likelihood = EXACT[measure]
    if isinstance(likelihood, TwoBinomials):
        return OverBaselines(likelihood, arms)
    return GivenTotals(likelihood, arms)
