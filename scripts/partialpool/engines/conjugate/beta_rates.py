"""Successes out of trials, with a Beta distribution of rates between groups."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.engines.base import BaseEngine
from partialpool.engines.kernels import Tally, beta_binomial
from partialpool.integrate.conditionals import Beta, Conditional, point
from partialpool.integrate.modes import Coordinate
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import Effects, State
from partialpool.model.populations import parameters_of
from partialpool.model.priors.defaults import count_priors, typical_rate
from partialpool.model.priors.density import for_stan, positive_parameter
from partialpool.model.standardising import RateStandard

_TINY = 1e-300


class BetaRates(BaseEngine):
    """Coordinates: the log concentration, then the logit rate in sds from a rough centre.

    That centre and sd follow the concentration, which removes the funnel between the two.
    """

    population = ("rate", "concentration", "alpha", "beta", "between_sd")
    coordinates = (
        Coordinate("concentration", scan=16, is_scale=True),
        Coordinate("rate", is_location=True),
    )

    def __init__(self, data: Design, model: Model) -> None:
        self.successes = sum_by(data.group, data.outcome, data.group_count)
        self.trials = sum_by(data.group, data.size, data.group_count)
        self.failures = self.trials - self.successes
        p = typical_rate(self.successes, self.trials, 1)
        q = typical_rate(self.failures, self.trials, 1)
        super().__init__(data, model, count_priors(data, model))
        self.standard = RateStandard(model, data)
        self.log_typical_concentration = 2 - math.log(p * q)
        self.tallies = [Tally(counts) for counts in (self.successes, self.failures, self.trials)]
        # Sizes within 10% of each other weigh alike in the rate's centre, which need not be exact.
        observed = self.trials > 0
        classes, members = np.unique(np.log(self.trials[observed]) // 0.1, return_inverse=True)
        counts = np.column_stack([self.successes, self.failures])[observed]
        self.class_counts = sum_by(members, counts, len(classes))
        self.class_size = self.class_counts.sum(axis=1) / np.bincount(members)
        self.cost = sum(len(tally.values) for tally in self.tallies) + len(classes)

    def natural(self, nodes: Floats) -> tuple[Floats, Floats, Floats]:
        """The concentration, the logit rate, and the log prior density of the nodes."""
        free = nodes[:, 0] + self.log_typical_concentration
        concentration, log_prior = positive_parameter(self.priors["concentration"], free)
        worth = (concentration[:, None] + 1) / (concentration[:, None] + self.class_size)
        a, b = self.priors["rate"].arguments
        successes, failures = (worth @ self.class_counts + (a, b)).T
        sd = np.sqrt(1 / successes + 1 / failures)
        logit = np.log(successes / failures) + sd * nodes[:, 1]
        log_prior = log_prior + a * log_expit(logit) + b * log_expit(-logit) + np.log(sd)
        return concentration, logit, log_prior

    def log_density(self, nodes: Floats) -> Floats:
        concentration, logit, log_prior = self.natural(nodes)
        successes, failures, trials = self.tallies
        kernel = beta_binomial(concentration, logit, successes, failures)
        return log_prior + kernel - trials.excess(concentration)

    def hyperparameters(self, nodes: Floats) -> dict[str, Conditional]:
        concentration, logit, _ = self.natural(nodes)
        values = parameters_of("beta", logit, concentration)
        return {
            k: point(v, "probability" if k == "rate" else "positive") for k, v in values.items()
        }

    def _updated(self, alpha: Floats, beta: Floats, units: Ints) -> Beta:
        return Beta(
            np.maximum(alpha, _TINY)[:, None] + self.successes[units],
            np.maximum(beta, _TINY)[:, None] + self.failures[units],
        )

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        concentration, logit, _ = self.natural(nodes)
        alpha, beta = concentration * expit(logit), concentration * expit(-logit)
        return {"theta": self._updated(alpha, beta, units)}

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        updated = self._updated(state["alpha"], state["beta"], np.arange(len(self.trials)))
        return np.asarray(updated.log_density(effects["theta"]).sum(axis=1))

    def unit_statistics(self) -> Floats:
        return np.column_stack([self.trials, (self.successes + 0.5) / (self.trials + 1)])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        values = [tally.values for tally in self.tallies]
        return {
            "totals": [tally.total for tally in self.tallies[:2]],
            "distinct": [len(part) for part in values],
            "count": np.concatenate(values),
            "repeats": np.concatenate([tally.repeats for tally in self.tallies]),
            "classes": len(self.class_size),
            "class_size": self.class_size,
            "class_counts": self.class_counts.T,
            "rate_prior": list(self.priors["rate"].arguments),
            "concentration_prior": for_stan(self.priors["concentration"]),
            "log_typical_concentration": self.log_typical_concentration,
            "spots": len(spot),
            "spot_successes": self.successes[spot],
            "spot_trials": self.trials[spot],
        }

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        return {"theta": self._updated(state["alpha"], state["beta"], units).draw(rng)}

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional] | None:
        concentration, logit, _ = self.natural(nodes)
        shapes = np.maximum(concentration * expit([logit, -logit]), _TINY)
        return {"theta": Beta(*shapes[..., None].repeat(rows.group_count, axis=2))}


build = BetaRates
