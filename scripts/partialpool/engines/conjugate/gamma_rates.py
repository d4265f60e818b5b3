"""Events over exposure, with a Gamma distribution of rates between groups."""

import math
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.engines.approximation import approximate
from partialpool.engines.base import BaseEngine
from partialpool.engines.events import EventCounts
from partialpool.integrate.conditionals import Conditional, Gamma, point
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import Effects, State, coefficient_names, coefficients_of
from partialpool.model.priors.defaults import count_priors
from partialpool.model.priors.density import (
    as_normal_on_link_scale,
    for_stan,
    location_log_density,
    location_moments,
    positive_parameter,
    split_rate_prior,
)
from partialpool.model.standardising import RateStandard
from partialpool.ragged import sets_of


class GammaRates(BaseEngine):
    """Coordinates: log shape, then the log rate and the coefficients standardised given it."""

    standard: RateStandard

    def __init__(self, data: Design, model: Model) -> None:
        self.counts = counts = EventCounts(data)
        super().__init__(data, model, count_priors(data, model))
        self.coefficient_names = names = coefficient_names(data)
        self.rate_prior, of_its_log = split_rate_prior(self.priors["rate"])
        self.fixed_priors = [of_its_log, *(self.priors[name] for name in names)]
        self.location_prior = location_moments(self.fixed_priors)
        self.population = ("rate", "shape", "between_sd", *names)
        self.coordinates = (
            Coordinate("shape", scan=16, is_scale=True),
            *(Coordinate(name, is_location=True) for name in ["rate", *names]),
        )
        self.approximation = approximate(
            counts.working,
            counts.log_pooled_rate,
            counts.design,
            [
                as_normal_on_link_scale(self.priors["rate"], counts.typical_rate),
                *self.proper_priors(names),
            ],
            np.arange(data.group_count),
            dispersed=True,
            regional=False,
        )
        self.standard = RateStandard(model, counts.rows, self.approximation.of_coefficients)
        self.everyone = sets_of(np.zeros(len(counts.summed), dtype=np.int64))
        self.log_typical_shape = -math.log(self.approximation.dispersion)
        self.cost = counts.summed_rows + self.approximation.working.rows.size

    def natural(self, nodes: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Shape, rate, coefficients, and the log prior density of the nodes."""
        shape, log_prior = positive_parameter(
            self.priors["shape"], nodes[:, 0] + self.log_typical_shape
        )
        fixed = np.empty((len(nodes), len(self.coordinates) - 1))
        for k in blocks(len(nodes), self.approximation.working.rows.size):
            located = self.approximation.locate(1 / shape[k], np.zeros_like(shape[k]), nodes[k, 1:])
            fixed[k] = located.fixed
            log_prior[k] += located.log_jacobian
        rate, of_rate = positive_parameter(self.rate_prior, fixed[:, 0])
        log_prior += of_rate + location_log_density(self.location_prior, fixed)
        return shape, rate, fixed[:, 1:], log_prior

    def log_density(self, nodes: Floats) -> Floats:
        shape, rate, coefficients, log_prior = self.natural(nodes)
        fixed, no_effect = (
            np.column_stack([np.log(rate), coefficients]),
            np.zeros((len(rate), 1, 1)),
        )
        kernel = self.counts.log_kernel(self.everyone, shape, fixed)(
            np.arange(len(rate)), no_effect
        )
        return log_prior + self.counts.effect_free(shape, fixed) + kernel[:, 0, 0]

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        shape, rate, coefficients, _ = self.natural(nodes)
        positive = [point(values, "positive") for values in (rate, shape, rate / np.sqrt(shape))]
        real = [point(values, "real") for values in coefficients.T]
        return dict(zip(self.population, positive + real, strict=True))

    def _updated(self, shape: Floats, rate: Floats, coefficients: Floats, units: Ints) -> Gamma:
        exposure = self.counts.adjusted_exposure(coefficients, units)
        return Gamma(shape[:, None] + self.counts.events[units], (shape / rate)[:, None] + exposure)

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        shape, rate, coefficients, _ = self.natural(nodes)
        factors = self.standard.factors(coefficients, self.standard.traits.take(units))
        return {"theta": self._updated(shape, rate, coefficients, units).times(factors)}

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        given = state["shape"], state["rate"], coefficients_of(state, self.data)
        updated = self._updated(*given, np.arange(self.data.group_count))
        return np.asarray(updated.log_density(effects["theta"]).sum(axis=1))

    def unit_statistics(self) -> Floats:
        exposure = self.counts.exposure
        rates = self.counts.events / np.where(exposure > 0, exposure, 1)
        return np.column_stack([exposure, rates, self.counts.distinguishing()])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        return {
            **self.approximation.for_stan(self.fixed_priors),
            **self.counts.for_stan(spot),
            "rate_prior": for_stan(self.rate_prior),
            "shape_prior": for_stan(self.priors["shape"]),
            "log_typical_shape": self.log_typical_shape,
        }

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        coefficients = coefficients_of(state, self.data)
        return {
            "theta": self._updated(state["shape"], state["rate"], coefficients, units).draw(rng)
        }

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        shape, rate, coefficients, _ = self.natural(nodes)
        each = np.ones(rows.group_count)
        raw = Gamma(np.outer(shape, each), np.outer(shape / rate, each))
        return {
            "theta": raw.times(self.standard.factors(coefficients, self.standard.traits_of(rows)))
        }


build = GammaRates
