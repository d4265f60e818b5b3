"""A formula's cases as its columns, so that a case can also stand for the average of many rows."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.estimands import FactorMix
from partialpool.model.coding import Coding, Column, Variable
from partialpool.model.design import Cases, Design, Factor
from partialpool.model.formula.syntax import Node
from partialpool.predict.cases import NEW_GROUP, middle, unused, usual_sizes


@dataclass(frozen=True)
class Batch:
    """Cases that each have a level of their own in every factor."""

    cases: Cases
    traits: dict[int, dict[int, Floats]]  # by factor whose new levels are described: see `Levels`
    predictors: dict[str, Floats]  # by their columns in predictions.csv
    subject: int  # the factor by whose levels the cases are named

    def take(self, rows: Ints) -> Batch:
        traits = {
            at: {v: own[rows] for v, own in parts.items()} for at, parts in self.traits.items()
        }
        predictors = {name: values[rows] for name, values in self.predictors.items()}
        return Batch(self.cases.separate(rows), traits, predictors, self.subject)

    def distinct(self) -> tuple[Ints, Ints]:
        """Cases with equal predictions are drawn once, and so get the same numbers."""
        rows = self.cases.rows
        given = [own for own in (rows.size, rows.se, rows.offset) if own is not None]
        return distinct_rows(
            *self.cases.known, *given, *rows.inputs.values(), *self.predictors.values()
        )


def _predictors(rows: Design) -> dict[str, Floats]:
    assert rows.coding
    found: dict[str, Floats] = {}
    for variable in rows.coding.variables:
        for key in variable.keys:
            if variable.levels:
                found |= {
                    f"at[{part}]": (rows.inputs[key] == place) * 1.0
                    for place, part in enumerate(variable.parts)
                }
            else:
                found[f"at[{key}]"] = rows.inputs[key]
    return found


def _mixes(engine: Multilevel) -> list[FactorMix]:
    return [publisher.mix for publisher in engine.standard.publishers]


def given_cases(engine: Multilevel, cases: Cases) -> Batch:
    cases = cases.separate(np.arange(cases.rows.row_count))
    traits = {
        mix.position: mix.coding.parts(cases.rows.inputs, mix.trait_variables)
        for mix in _mixes(engine)
    }
    return Batch(cases, traits, _predictors(cases.rows), engine.model.lead)


class _Averager:
    """Over the rows of each set, weighted by their trials or exposure."""

    def __init__(self, data: Design, sets: Ints) -> None:
        self.data, self.sets, self.count = data, sets, int(sets.max()) + 1
        weights = np.where(sum_by(sets, data.size, self.count)[sets] == 0, 1, data.size)
        self.weights = weights / sum_by(sets, weights, self.count)[sets]

    def __call__(self, values: Floats) -> Floats:
        return sum_by(self.sets, (values.T * self.weights).T, self.count)

    def rows(self) -> Design:
        """Each column of the design becomes a variable, whose value is its mean."""
        data, variables, inputs = self.data, list[Variable](), {}
        assert data.coding

        def averaged(columns: tuple[Column, ...], matrix: Floats) -> tuple[Column, ...]:
            first = len(variables)
            for column, values in zip(columns, self(matrix).T, strict=True):
                key = str(len(variables))
                variables.append(Variable(Node("column", key), (column.name,)))
                inputs[key] = values
            return tuple(replace(c, parts=((at, 0),)) for at, c in enumerate(columns, first))

        fixed = averaged(data.coding.fixed, data.fixed_matrix())
        varying = tuple(
            averaged(own, data.varying_matrix(at)) for at, own in enumerate(data.coding.varying)
        )
        return Design(
            (),
            outcome=np.full(self.count, np.nan),
            size=np.ones(self.count),
            se=None if data.se is None else self(data.se),
            offset=None if data.offset is None else self(data.offset),
            coding=Coding(tuple(variables), {}, fixed, varying),
            inputs=inputs,
            lead=data.lead,
        )

    def traits(self, mix: FactorMix) -> dict[int, Floats]:
        """Their means. But traits that interact take the values of the row nearest to those, since
        shares of categories would also weigh combinations of them that the data lack."""
        parts = mix.coding.parts(self.data.inputs, mix.trait_variables)
        parts = {at: own.astype(np.float64) for at, own in parts.items()}
        found = {at: self(own) for at, own in parts.items()}
        in_terms = ([at for at in column.variables if at in parts] for column in mix.coding.fixed)
        joint = {
            at
            for own in in_terms
            if len(own) > 1 and any(mix.coding.variables[v].levels for v in own)
            for at in own
        }
        if not joint:
            return found
        distances = sum(
            ((parts[at] - found[at][self.sets]) ** 2).sum(axis=1) / parts[at].var(axis=0).sum()
            for at in joint
        )
        order = np.lexsort([np.round(distances, 9), self.sets])
        nearest = order[np.unique(self.sets[order], return_index=True)[1]]
        return found | {at: parts[at][nearest] for at in joint}


def _averaged(
    engine: Multilevel, sets: Ints, known: dict[int, Ints], described: list[int]
) -> Batch:
    data, average = engine.data, _Averager(engine.data, sets)
    own, factors, numbers = np.arange(average.count), [], []
    for at, factor in enumerate(data.factors):
        new = Factor((unused(NEW_GROUP, factor.labels),) * len(own), own)
        factors.append(factor.relevelled(known[at], own) if at in known else new)
        numbers.append(known.get(at, np.full(len(own), -1)))
    return Batch(
        Cases(replace(average.rows(), factors=tuple(factors)), tuple(numbers)),
        {at: average.traits(_mixes(engine)[at]) for at in described},
        {name: average(values) for name, values in _predictors(data).items()},
        engine.model.lead,
    )


def _sized(batch: Batch, size: Floats, se: Floats | None) -> Batch:
    rows = replace(batch.cases.rows, size=size, se=se)
    return replace(batch, cases=replace(batch.cases, rows=rows))


def new_levels(engine: Multilevel) -> Batch:
    """A typical case, in a new level of every factor."""
    data = engine.data
    batch = _averaged(
        engine, np.zeros(data.row_count, np.int64), {}, list(range(len(data.factors)))
    )
    return _sized(batch, middle(usual_sizes(engine)), None if data.se is None else middle(data.se))


def known_levels(engine: Multilevel, factor: int) -> Batch:
    """For each level, a further case like those that it has, in new levels of the factors that do
    not hold it. Of those, the ones nested in it are described."""
    mixes, panel = _mixes(engine), engine.panel(factor)
    known = mixes[factor].holders
    inner = [mix.position for mix in mixes if factor in mix.holders and mix.position not in known]
    batch = _averaged(engine, panel.data.group, known, inner)
    return _sized(replace(batch, subject=factor), usual_sizes(panel), batch.cases.rows.se)
