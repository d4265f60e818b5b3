"""Two arms' counts under their exact likelihood, with a normal effect for each study."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.data.measures import estimates_to_show
from partialpool.engines.arms.baselines import overall_risks
from partialpool.engines.arms.comparisons import comparisons_of
from partialpool.engines.arms.rough_fit import rough_fit
from partialpool.engines.arms.rows import CurveRows
from partialpool.engines.latent.core import LatentEffects, Natural
from partialpool.integrate.conditionals import Conditional, Normal
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.integrate.gridded import Gridded
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import LATENT, Effects, State, coefficient_names
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.model.priors.defaults import LINK_SD, coefficient_priors, intercept_prior
from partialpool.model.priors.density import for_stan
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import LinearStandard
from partialpool.model.traits import Traits


def _default_priors(data: Design, unit: float, is_ratio: bool) -> dict[str, Prior]:
    # Under a wider prior, three events against none would pass for a clear ratio. A difference is
    # bounded by the events themselves, so it can have more room.
    sd = LINK_SD * unit * (1 if is_ratio else 2)
    # A few studies need a wide prior of tau, or their intervals are too narrow. Many studies of
    # about one event each need a narrower one: they cannot tell tau, and the larger it is taken to
    # be, the further from 0 mu must lie to explain the arms' shares of the events.
    scale = unit * math.sqrt(0.25 + 4 / data.group_count)
    defaults = {"mu": intercept_prior(data, 0.0, sd), "tau": Prior("student_t", (3, 0, scale))}
    return defaults | coefficient_priors(data, sd)


class TwoArmCounts(LatentEffects):
    standard: LinearStandard

    def __init__(self, data: Design, model: Model) -> None:
        self.comparisons = comparisons = comparisons_of(model.family, data.arms)
        data, unit = replace(data, arms=comparisons.arms), comparisons.unit
        super().__init__(data, model, _default_priors(data, unit, comparisons.likelihood.is_ratio))
        self.standard = LinearStandard(model, data)
        order = np.argsort(data.group, kind="stable")
        design = np.column_stack([np.ones(data.row_count), data.covariate_matrix()])[order]
        self.rows = rows = CurveRows(
            cast("CountLikelihood", model.likelihood),
            data.group[order],
            outcome=np.zeros(len(order)),
            size=(data.size * comparisons.likelihood.informative(comparisons.arms))[order],
            design=design,
            offset=np.zeros(len(order)),
            curves=comparisons.curves,
            curve=order,
            unit=unit,
        )
        self.start = float(comparisons.likelihood.effect(overall_risks(comparisons.arms))) / unit
        assert data.se is not None
        priors = self.proper_priors(["mu", *coefficient_names(data)])
        rough = rough_fit(rows, data.outcome[order], data.se[order], self.start, priors)
        self._arrange(rough, {"tau": math.sqrt(rough.variance)}, 3 * data.row_count)
        self._bends = np.minimum.reduceat(comparisons.bend[order], rows.sets.starts)

    def bend(self, regions: Ints) -> Floats:
        return self._bends[regions]

    def likelihood_given(self, fixed: Floats, groups: Ints) -> tuple[LogLikelihood, int]:
        """Of these groups' effects, for each row of fixed effects; and its number of terms."""
        rows, sets = self.rows, self.rows.sets.select(groups)
        design, size, curve = rows.design[sets.items], rows.size[sets.items], rows.curve[sets.items]
        one_each = len(curve) == len(groups)

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            linear = (fixed[nodes] @ design.T)[:, None]
            if one_each:
                return size * rows.curves(linear + effects, curve)
            return sets.total(size * rows.curves(linear + sets.spread(effects), curve))

        return likelihood, 3 * len(curve)

    def region_likelihood(self, at: Natural, regions: Ints) -> tuple[LogLikelihood, int]:
        return self.likelihood_given(at.fixed, regions)

    def _effect_free(self, at: Natural) -> Floats:
        return np.zeros(len(at.fixed))

    def _loadings_of(self, traits: Traits) -> Floats:
        return np.column_stack([np.ones(len(traits.factor)), self.standard.held_at(traits)])

    def loadings(self, units: Ints) -> Floats:
        """By unit, the weights of the fixed effects in its `theta`."""
        return self._loadings_of(self.standard.traits.take(units))

    def new_groups(self, nodes: Floats, rows: Design) -> dict[str, Conditional]:
        at = self.natural(nodes)
        centres = at.fixed @ self._loadings_of(self.standard.traits_of(rows)).T
        return {"theta": Normal(centres, at.scales["tau"][:, None] ** 2 + 0 * centres)}

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]:
        at = self.natural(nodes)
        grid, centres = self.effect_grid(at, units), at.fixed @ self.loadings(units).T
        return {"theta": Gridded(grid, centres[..., None] + grid.effects, "real")}

    def log_conditional(self, nodes: Floats, state: State, effects: Effects) -> Floats:
        return self._log_density_of_latent(nodes, effects["theta"] - state["mu"][:, None])

    def unit_statistics(self) -> Floats:
        data, count = self.data, self.latent_count
        assert data.se is not None
        precision = sum_by(data.group, data.se**-2, count)
        estimate = sum_by(data.group, data.outcome * data.se**-2, count) / precision
        if data.row_count > count:
            return np.column_stack([precision, estimate, np.arange(count)])
        arms, rows = self.comparisons.arms, self.rows
        counts = np.vstack([arms.events, arms.trials]).T[rows.curve]
        return np.column_stack([precision, estimate, counts, rows.size, rows.design])

    def stan_data(self, spot: Ints) -> dict[str, Any]:
        data, size = self.data, np.empty(self.data.row_count)
        size[self.rows.curve] = self.rows.size
        return {
            **self.approximation.for_stan(self.fixed_priors),
            **self.rows.curves.for_stan(),
            "N": data.row_count,
            "group": data.group + 1,
            "counted": size,
            "design": np.column_stack([np.ones(data.row_count), data.covariate_matrix()]),
            "tau_prior": for_stan(self.priors["tau"]),
            "log_typical_tau": self.log_typical[0],
            "spots": len(spot),
            "spot_group": spot + 1,
        }

    def draw_raw(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        return {"theta": state["mu"][:, None] + state[LATENT][:, units]}

    def draw_outcomes(
        self, state: State, effects: Effects, rows: Design, rng: np.random.Generator
    ) -> Floats:
        """Rows with arms get new counts, shown as the real ones are. Others have only an se."""
        if rows.arms is None:
            return super().draw_outcomes(state, effects, rows, rng)
        means = self.standard.row_means(state, effects, rows)
        events = comparisons_of(self.model.family, rows.arms).replicate(means, rng)
        drawn = replace(rows.arms, events=events, trials=rows.arms.trials[:, None])
        return estimates_to_show(self.model.family, drawn)[0]

    def simulated(self, state: State, effects: Effects, rng: np.random.Generator) -> Design:
        means = self.standard.row_means(state, effects, self.data)
        arms = replace(self.comparisons.arms, events=self.comparisons.simulate(means, rng)[:, 0])
        outcome, se = estimates_to_show(self.model.family, arms)
        return replace(self.data, outcome=outcome, se=se, arms=arms)


build = TwoArmCounts
