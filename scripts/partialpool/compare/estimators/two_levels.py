"""The other estimators of the two-level binomial and Poisson engines."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from partialpool.arrays import Floats, Ints
from partialpool.compare.estimators.conjugate import Population, Proportions, Rates
from partialpool.engines.conjugate.beta_rates import BetaRates
from partialpool.engines.conjugate.gamma_rates import GammaRates
from partialpool.integrate.conditionals import Beta, Conditional
from partialpool.model.priors.density import as_normal_on_link_scale


class BetaEstimators(Proportions):
    engine: BetaRates

    def __init__(self, engine: BetaRates) -> None:
        self.engine = engine
        logit_prior = as_normal_on_link_scale(engine.priors["rate"], 0.5)
        super().__init__(engine.successes, engine.trials, logit_prior)

    def population(self, nodes: Floats) -> Population:
        concentration, logit, log_prior = self.engine.natural(nodes)
        return Population(concentration, logit[:, None], log_prior)

    @cached_property
    def moment_fits(self) -> tuple[Floats, Floats]:
        """The rate and concentration that match the other groups' rates; NaN if no Beta does."""
        rates = self.observed / np.where(self.has_data, self.size, 1)
        centre = rates[self.has_data].mean()
        deviations, others = (rates - centre) * self.has_data, self.has_data.sum() - self.has_data
        total = deviations @ deviations
        with np.errstate(all="ignore"):
            rate = centre - deviations / others
            squares = total - deviations**2 * (1 + 1 / others)
            concentration = rate * (1 - rate) * (others - 1) / squares - 1
        varies = (squares > 1e-12 * total) & (squares > (1e-12 * centre) ** 2)
        valid = (others > 1) & varies & (concentration > 1e-9)
        return np.where(valid, rate, np.nan), np.where(valid, concentration, np.nan)

    def rests_on_maximum(self) -> bool:
        return bool(np.isnan(self.moment_fits[0]).any())

    def empirical_bayes(
        self, maximum: Floats, units: Ints
    ) -> tuple[dict[str, Conditional], dict[str, Floats]]:
        at = self.population(maximum[None])
        rate, concentration = (values[None, units] for values in self.moment_fits)
        rate = np.where(np.isnan(rate), expit(at.fixed), rate)
        concentration = np.where(np.isnan(concentration), at.strength, concentration)
        successes, trials = self.observed[units], self.size[units]
        theta = Beta(
            rate * concentration + successes, (1 - rate) * concentration + (trials - successes)
        )
        return {"theta": theta}, {"theta": concentration / (concentration + trials)}


class GammaEstimators(Rates):
    engine: GammaRates

    def __init__(self, engine: GammaRates) -> None:
        self.engine = engine
        log_rate = as_normal_on_link_scale(engine.priors["rate"], engine.counts.typical_rate)
        super().__init__(engine.counts, [log_rate, *engine.proper_priors(engine.coefficient_names)])

    def population(self, nodes: Floats) -> Population:
        shape, rate, coefficients, log_prior = self.engine.natural(nodes)
        return Population(shape, np.column_stack([np.log(rate), coefficients]), log_prior)
