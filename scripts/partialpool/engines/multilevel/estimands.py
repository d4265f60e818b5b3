"""What is published of each level of a factor, from the raw effects and the coefficients.

A predictor that is constant within every level is a *trait*, and the level keeps its own, as it
keeps the effects of the factors that it is nested in. All else is the *mix*: the other predictors
and factors, taken from every row of the data. A column is a product of a trait part and a mix part,
so its mean over the mix is the level's trait part times one number for all levels.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.model.coding import Coding, Column, multiplied
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.nesting import by_level, level_within

Parts = Mapping[int, Floats]  # see Coding.parts


@dataclass(frozen=True)
class Levels:
    """M levels of one factor, seen or not."""

    count: int
    traits: Parts
    effects: dict[int, Floats]  # (draws, width, M), by factor: its own, and those around it


@dataclass(frozen=True)
class Average:
    """The mean over the mix of the linear predictor, or of a change in it."""

    coding: Coding
    fixed: Floats  # the mean mix part of each shared column
    own: dict[int, Floats]  # likewise, for the level's own factor and those around it
    columns: tuple[Column, ...]  # those of the other factors
    others: Floats  # for each of those, the weight of every raw effect in its mean
    constant: float
    skipped: frozenset[int]  # the variables that count as mix here, even if they are traits

    def _trait_parts(self, levels: Levels, columns: tuple[Column, ...]) -> Floats:
        parts = {at: values for at, values in levels.traits.items() if at not in self.skipped}
        return multiplied(parts, columns, levels.count)

    def loadings(self, levels: Levels) -> tuple[Floats, Floats]:
        """By level: the weights of the coefficients, and of the means that `others` gives."""
        of_fixed = self._trait_parts(levels, self.coding.fixed) * self.fixed
        return of_fixed, self._trait_parts(levels, self.columns)

    def of_effects(self, levels: Levels) -> Floats | float:
        found: Floats | float = 0.0
        for factor, effects in levels.effects.items():
            weights = self._trait_parts(levels, self.coding.varying[factor]) * self.own[factor]
            found = found + np.einsum("nqm,mq->nm", effects, weights)
        return found


class FactorMix:
    """How the data look from one factor."""

    def __init__(self, data: Design, model: Model, position: int) -> None:
        assert data.coding
        self.data, self.model, self.position = data, model, position
        self.coding, factor = data.coding, data.factors[position]
        around = {at: level_within(factor, other) for at, other in enumerate(data.factors)}
        self.holders: dict[int, Ints] = {at: own for at, own in around.items() if own is not None}
        # No level could have another's classes or casks, only ones like them. So the factors inside
        # this one count by their spread about 0, which adds nothing to a linear mean. Nor does it
        # count where rows are estimates, and so no population of cases.
        outside = [at for at in range(len(data.factors)) if at not in self.holders]
        self.others = [at for at in outside if level_within(data.factors[at], factor) is None]
        self.inside = [at for at in outside if at not in self.others and data.se is None]
        constant = {key: by_level(factor, values) for key, values in data.inputs.items()}
        self.trait_inputs = {key: own for key, own in constant.items() if own is not None}
        self.trait_variables = [
            at
            for at, variable in enumerate(self.coding.variables)
            if set(variable.keys) <= set(self.trait_inputs)
        ]
        self.traits = self.coding.parts(self.trait_inputs, self.trait_variables)
        self.weights = data.size / data.size.sum()
        sizes = [
            len(f.labels) * len(c) for f, c in zip(data.factors, self.coding.varying, strict=True)
        ]
        self.starts = np.cumsum([0, *sizes])

    def places(self, factor: int, levels: Ints) -> Ints:
        """Of these levels' raw effects, by column and level."""
        count, width = len(self.data.factors[factor].labels), len(self.coding.varying[factor])
        return np.asarray(self.starts[factor] + count * np.arange(width)[:, None] + levels)

    def seen(self, raw: Floats, units: Ints) -> Levels:
        effects = {at: raw[:, self.places(at, own[units])] for at, own in self.holders.items()}
        return Levels(len(units), {at: own[units] for at, own in self.traits.items()}, effects)

    @property
    def typical(self) -> Levels:
        """Every level with its own traits, and no effects."""
        return Levels(len(self.data.factors[self.position].labels), self.traits, {})

    def mix_parts(
        self, inputs: Mapping[str, Floats], skipped: frozenset[int] = frozenset()
    ) -> dict[int, Floats]:
        among = range(len(self.coding.variables))
        return self.coding.parts(
            inputs, [at for at in among if at not in self.trait_variables or at in skipped]
        )

    def _average(
        self, signed: list[tuple[float, Parts]], skipped: frozenset[int] = frozenset()
    ) -> Average:
        """Of a weighted sum of linear predictors, each with its own mix parts."""
        data, coding = self.data, self.coding

        def weighted(columns: tuple[Column, ...]) -> Floats:
            total = sum(sign * multiplied(parts, columns, data.row_count) for sign, parts in signed)
            return np.asarray(total * self.weights[:, None])

        columns = tuple(column for at in self.others for column in coding.varying[at])
        others, rows = np.zeros((len(columns), self.starts[-1])), iter(range(len(columns)))
        for at in self.others:
            factor = data.factors[at]
            sums = sum_by(factor.index, weighted(coding.varying[at]), len(factor.labels))
            for places, own in zip(self.places(at, np.arange(len(sums))), sums.T, strict=True):
                others[next(rows), places] = own
        offset = 0.0 if data.offset is None or skipped else float(self.weights @ data.offset)
        own_means = {at: weighted(coding.varying[at]).sum(axis=0) for at in self.holders}
        return Average(
            coding, weighted(coding.fixed).sum(axis=0), own_means, columns, others, offset, skipped
        )

    def level(self) -> Average:
        return self._average([(1, self.mix_parts(self.data.inputs))])

    def intercept(self) -> Average:
        """With the numbers of the mix at their centres."""
        parts, variables = self.mix_parts(self.data.inputs), self.coding.variables
        return self._average(
            [(1, {at: own * bool(variables[at].levels) for at, own in parts.items()})]
        )

    def changes(self, key: str) -> Iterator[tuple[str, Average]]:
        """What one input does to the linear predictor, by name: each category against the
        reference, or a number's average slope. A number that enters as one variable, such as
        log(x), gives the slope on that."""
        inputs, variables = self.data.inputs, self.coding.variables
        using = frozenset(at for at, variable in enumerate(variables) if key in variable.keys)
        first = variables[min(using)]

        def moved(values: Floats) -> dict[int, Floats]:
            return self.mix_parts(inputs | {key: values}, using)

        if first.levels:
            reference = moved(0 * inputs[key])
            for place, name in list(enumerate(first.parts))[1:]:
                own = moved(0 * inputs[key] + place)
                yield name, self._average([(1, own), (-1, reference)], using)
        elif len(using) == len(first.parts) == 1:
            parts = moved(inputs[key])
            low, high = (parts | {min(using): np.full((1, 1), value)} for value in (0.0, 1.0))
            yield first.name, self._average([(1, high), (-1, low)], using)
        else:
            # In proportion near 0, so that a logarithm or a root stays defined.
            x, sd = inputs[key], inputs[key].std()
            step = 1e-4 * (min(sd, np.abs(x[x != 0]).min()) if x.min() >= 0 else sd)
            with np.errstate(all="ignore"):
                low, high = moved(x - step), moved(x + step)
            low = {at: np.where(np.isfinite(own), own, moved(x)[at]) for at, own in low.items()}
            yield key, self._average([(0.5 / step, high), (-0.5 / step, low)], using)

    def slopes(self) -> dict[str, Average]:
        """Of each predictor whose effect varies by this factor."""
        columns, variables = self.coding.varying[self.position], self.coding.variables
        keys = dict.fromkeys(
            key for c in columns for at in c.variables for key in variables[at].keys
        )
        return {name: change for key in keys for name, change in self.changes(key)}
