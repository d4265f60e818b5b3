"""One factor's rows of groups.csv and population.csv, from joint draws."""

from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from partialpool.arrays import Floats, distinct_rows
from partialpool.engines.multilevel.estimands import Average, FactorMix, Levels
from partialpool.engines.multilevel.outcome_means import OutcomeMeans
from partialpool.model.description import INTERCEPT, OVERALL, Estimand
from partialpool.model.draws import LATENT, Effects, State

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

# Callers ask for a few levels at a time, and what all levels share is a pass over all effects. So
# it is kept for the draws that were last asked about, here, where it is not stored with the engine.
_LAST: WeakKeyDictionary[Publisher, tuple[Floats, dict[str, Any]]] = WeakKeyDictionary()


class Publisher:
    def __init__(self, engine: Multilevel, position: int) -> None:
        self.engine, self.position, model = engine, position, engine.model
        self.mix = mix = FactorMix(engine.data, model, position)
        columns = mix.coding.varying[position]
        spreads = [model.varying_name("tau", column.name, position) for column in columns]
        self.raw_names = [f"effect[{column.name}]" for column in columns]
        estimands = [
            Estimand(n, "real", s, None) for n, s in zip(self.raw_names, spreads, strict=True)
        ]
        self.averages: dict[str, Average] = {}
        if model.by_coefficient:
            self.averages[INTERCEPT] = mix.intercept()
            estimands.append(Estimand(INTERCEPT, "real", spreads[0], self._overall_name(INTERCEPT)))
        for name, average in mix.slopes().items():
            self.averages[f"slope[{name}]"] = average
            named = [s for c, s in zip(columns, spreads, strict=True) if c.name == name]
            spread = next(iter(named), spreads[-1])
            estimands.append(Estimand(f"slope[{name}]", "real", spread, self._overall_name(name)))
        # The mean outcome, and whatever else the likelihood averages over the rows.
        self.supports = {f"p[{name}]": "probability" for name in model.categories}
        self.supports["theta"] = model.likelihood.support
        if not model.by_coefficient:
            estimands += [
                Estimand(n, s, spreads[0], self._overall_name(n)) for n, s in self.supports.items()
            ]
        if model.family == "gaussian":
            self.averages["theta"], self.supports = mix.level(), {}
        self.estimands = tuple(estimands)
        # By row of population.csv, the quantity whose typical value it is.
        self.overall_of = {each.overall: each.name for each in estimands if each.overall}
        if position == model.lead:
            self.overall_of[OVERALL] = "theta"

    def _overall_name(self, of: str) -> str:
        model = self.engine.model
        if of == "theta" and self.position == model.lead:
            return OVERALL
        is_alone = model.from_keys and len(model.terms) == 1
        return (
            f"overall[{of}]" if is_alone else f"overall[{of}|{model.terms[self.position].factor}]"
        )

    @cached_property
    def _means(self) -> OutcomeMeans:
        engine, rough = self.engine, self.engine.rough_state
        variances = engine.standard.variances(rough)
        return OutcomeMeans(self.mix, engine.locations, rough, variances, self.supports)

    def _shared(self, state: State) -> dict[str, Any]:
        last = _LAST.get(self)
        if last is None or last[0] is not state[LATENT]:
            raw = state[LATENT]
            found: dict[str, Any] = {
                n: raw @ own.others.T.astype(raw.dtype) for n, own in self.averages.items()
            }
            if self.supports:
                found["summary"] = self._means.summarise(state)
            last = _LAST[self] = raw, found
        return last[1]

    def publish(self, state: State, levels: Levels) -> Effects:
        """`state` has the fitted levels' raw effects, which make the mix."""
        shared, coefficients = self._shared(state), self.engine.locations.by_column(state)
        found = {}
        if self.position in levels.effects:
            own = levels.effects[self.position].transpose(1, 0, 2).astype(np.float64)
            found = dict(zip(self.raw_names, own, strict=True))
        for name, average in self.averages.items():
            of_fixed, of_others = average.loadings(levels)
            found[name] = coefficients @ of_fixed.T + shared[name] @ of_others.T
            found[name] += average.of_effects(levels) + average.constant
        if self.supports:
            found |= self._means.of(state, shared["summary"], levels)
        return found

    def overall(self, state: State) -> State:
        """For a level whose effects are 0, averaged over the levels' traits."""
        typical = self.mix.typical
        columns = [column for own in typical.traits.values() for column in own.T]
        first, kind = distinct_rows(np.zeros(typical.count), *columns)
        weights, found = np.bincount(kind) / len(kind), dict.fromkeys(self.overall_of, np.zeros(1))
        for part in np.array_split(np.arange(len(first)), -(-len(first) // 200)):
            levels = Levels(
                len(part), {at: own[first[part]] for at, own in typical.traits.items()}, {}
            )
            values = self.publish(state, levels)
            found = {
                row: found[row] + values[n] @ weights[part] for row, n in self.overall_of.items()
            }
        return found
