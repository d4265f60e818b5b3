"""The one meaning of a group's estimate.

An engine works with *raw* effects: a group's level with every centred covariate at 0, which is in
the reference category. What is published is the group's mean outcome on the whole data's mix of
the covariates that vary within groups, with its own values of the others, its traits. `overall` is
the same for a group at the population's centre, averaged over the groups' traits. Neither depends
on which category is the reference.
"""

from abc import ABC, abstractmethod

import numpy as np

from partialpool.arrays import Floats, Ints, blocks
from partialpool.model.case_mix import CaseMix, RoughFit
from partialpool.model.description import OVERALL, Model
from partialpool.model.design import Design
from partialpool.model.draws import Effects, State, coefficients_of, stacked
from partialpool.model.traits import Traits, find_traits, traits_of
from partialpool.special import bounded_exp


class Standard(ABC):
    raw_names: tuple[str, ...]  # the first estimands, from whose raw values all follow

    def __init__(self, model: Model, data: Design) -> None:
        self.model, self.is_trait = model, find_traits(data)
        self.traits = self.traits_of(data)
        self.groups = np.arange(len(self.traits.factor))[-data.group_count :]
        self.names = [f"coef[{covariate.name}]" for covariate in data.covariates]

    def traits_of(self, rows: Design) -> Traits:
        return traits_of(rows, self.is_trait)

    @property
    def is_moderated(self) -> bool:
        """Whether each group is pooled towards a centre of its own, which its traits set."""
        return bool(self.is_trait[-1].any())

    @abstractmethod
    def centre(self, state: State) -> Effects:
        """The raw effects at the population's centre, with shape (n, 1)."""

    @abstractmethod
    def publish(self, state: State, raw: Effects, traits: Traits) -> Effects:
        """Every estimand, from raw effects that broadcast to (n, units)."""

    @abstractmethod
    def overall(self, state: State) -> State:
        """The rows that population.csv has beside the model's parameters."""

    @abstractmethod
    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats:
        """Each row's risk, rate or expected measurement, from its group's published effects."""

    def typical(self, state: State, units: Ints) -> Effects:
        """What each unit's traits predict, broadcastable to (n, units)."""
        return self.publish(state, self.centre(state), self.traits.take(units))


class LinearStandard(Standard):
    """With the identity link, a mean over the rows is the value at their mean."""

    def __init__(self, model: Model, data: Design) -> None:
        super().__init__(model, data)
        self.raw_names = tuple(estimand.name for estimand in model.estimands)
        columns = model.groups.columns
        self.mean_names = [f"mu[{name}]" for name in columns] if model.by_coefficient else ["mu"]
        means = np.array([predictor.centred.mean() for predictor in data.predictors])
        slopes, self.mix = np.split(means, [len(model.slopes)])
        own = self.traits.values.mean(axis=0)
        # By row of population.csv, the weights of the means and coefficients in it.
        self.overall_loadings = {OVERALL: np.r_[1, slopes, self._with_mix(own)]}
        if model.by_coefficient:  # an intercept holds where `center` puts the numeric predictors
            self.mix = self.mix * [covariate.level is not None for covariate in data.covariates]
            self.overall_loadings["overall[intercept]"] = np.r_[1, 0 * slopes, self._with_mix(own)]

    def _with_mix(self, traits: Floats) -> Floats:
        return np.where(self.is_trait[-1], traits, self.mix)

    def held_at(self, traits: Traits) -> Floats:
        """By unit, the centred covariates at which its first estimand holds."""
        return self._with_mix(traits.values)

    def centre(self, state: State) -> Effects:
        pairs = zip(self.raw_names, self.mean_names, strict=True)
        return {name: state[mean][:, None] for name, mean in pairs}

    def publish(self, state: State, raw: Effects, traits: Traits) -> Effects:
        if not self.names:
            return raw
        first = self.raw_names[0]
        return raw | {first: raw[first] + stacked(state, self.names) @ self.held_at(traits).T}

    def overall(self, state: State) -> State:
        fixed = stacked(state, self.mean_names + self.names)
        return {name: fixed @ loading for name, loading in self.overall_loadings.items()}

    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats:
        remaining = rows.covariate_matrix() - self.held_at(self.traits_of(rows))[rows.group]
        level, *slopes = (effects[name][:, rows.group] for name in self.raw_names)
        mean = level + coefficients_of(state, rows) @ remaining.T
        for slope, predictor in zip(slopes, rows.factors[-1].slopes, strict=True):
            mean += slope * predictor.centred
        return np.asarray(mean)


class _CountStandard(Standard):
    def __init__(self, model: Model, data: Design, rough: RoughFit | None = None) -> None:
        """`rough` only decides which rows are alike enough to share a bin."""
        super().__init__(model, data)
        covariates = data.covariate_matrix()
        self.mixes = [
            CaseMix(covariates * ~own, data.offset, data.size, rough) for own in self.is_trait
        ]
        own = self.traits.values[self.groups]
        self.of_groups = CaseMix(own, None, np.ones(len(own)), rough)


class RateStandard(_CountStandard):
    """For beta and gamma rates. Covariates, which only the latter have, multiply them."""

    raw_names = ("theta",)

    def factors(self, coefficients: Floats, traits: Traits) -> Floats:
        """What turns each unit's raw rate into its published one, broadcastable to (n, units)."""
        if not self.names:
            return np.ones((1, len(traits.factor)))
        mixed = np.column_stack([mix.log_mean_exp(coefficients) for mix in self.mixes])
        return bounded_exp(mixed[:, traits.factor] + coefficients @ traits.values.T)

    def centre(self, state: State) -> Effects:
        rate = state["rate"] if "rate" in state else self.model.likelihood.mean(state["mu"])
        return {"theta": rate[:, None]}

    def publish(self, state: State, raw: Effects, traits: Traits) -> Effects:
        if not self.names:
            return raw
        return {"theta": raw["theta"] * self.factors(stacked(state, self.names), traits)}

    def overall(self, state: State) -> State:
        coefficients = stacked(state, self.names)
        mixed = self.mixes[-1].log_mean_exp(coefficients) + self.of_groups.log_mean_exp(
            coefficients
        )
        return {OVERALL: self.centre(state)["theta"][:, 0] * bounded_exp(mixed)}

    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats:
        unit = len(rows.parent_labels) + rows.group
        if not self.names:
            return effects["theta"][:, unit]
        coefficients = coefficients_of(state, rows)
        raw = effects["theta"] / self.factors(coefficients, self.traits_of(rows))
        return np.asarray(raw[:, unit] * np.exp(coefficients @ rows.covariate_matrix().T))


class RiskStandard(_CountStandard):
    """For a normal effect on the log odds. An outside model's risks count as case mix."""

    raw_names = ("effect",)

    def logits(self, state: State, effects: Floats, traits: Traits) -> Floats:
        """Of `theta`, for effects of shape (n, units) or (n, units, points)."""
        coefficients = stacked(state, self.names)
        shifts = coefficients @ traits.values.T if self.is_moderated else np.zeros((1, 1))
        shifted = (effects.T + shifts.T).T
        found = self.mixes[0].logit_rate(
            state["mu"], coefficients, shifted.reshape(len(shifted), -1)
        )
        return found.reshape(shifted.shape)

    def centre(self, state: State) -> Effects:
        return {"effect": np.zeros((len(state["mu"]), 1))}

    def publish(self, state: State, raw: Effects, traits: Traits) -> Effects:
        return raw | {
            "theta": self.model.likelihood.mean(self.logits(state, raw["effect"], traits))
        }

    def overall(self, state: State) -> State:
        coefficients, found = stacked(state, self.names), np.empty(len(state["mu"]))
        for k in blocks(len(found), len(self.of_groups.weights)):
            shifts = self.of_groups.linear(coefficients[k])
            logits = self.mixes[0].logit_rate(state["mu"][k], coefficients[k], shifts)
            found[k] = self.model.likelihood.mean(logits) @ self.of_groups.weights
        return {OVERALL: found}

    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats:
        linear = coefficients_of(state, rows) @ rows.covariate_matrix().T
        linear += state["mu"][:, None] + effects["effect"][:, rows.group]
        return self.model.likelihood.mean(linear if rows.offset is None else linear + rows.offset)
