"""A verified fit, arranged as figures and sentences need it. Values are on the tables' scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, evenly_spaced, sum_by
from partialpool.config import Analysis
from partialpool.figures.quantities import Quantity, quantities_of
from partialpool.figures.scales import Interval, median_of, summary_of
from partialpool.figures.words import Noun, noun_for
from partialpool.model.draws import State
from partialpool.record import FitRecord

_DRAWS = 2000


@dataclass(frozen=True)
class Level:
    """The groups, or the parents above them."""

    noun: Noun
    column: str
    units: Ints


def interval_of(draws: Floats) -> Interval:
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    return Interval(median, low, high)


def extremes(units: Ints, values: Floats, most: int) -> Ints:
    """The units from the highest value down, less the middle ones if there are too many."""
    ordered = units[np.argsort(-values[units], kind="stable")]
    return ordered if len(units) <= most else np.r_[ordered[: most // 2], ordered[-(most // 2) :]]


class FitView:
    def __init__(self, analysis: Analysis, fit: FitRecord) -> None:
        assert fit.engine and fit.answer and fit.sample
        self.analysis, self.fit = analysis, fit
        self.engine, self.answer, self.sample = fit.engine, fit.answer, fit.sample
        self.data, self.model = fit.engine.data, fit.engine.model
        self.quantities = quantities_of(analysis, fit.engine)
        self.headline = self.quantities[-1]
        names, count = analysis.names(), len(self.data.parent_labels)
        parents, groups = np.split(np.arange(count + self.data.group_count), [count])
        self.groups = Level(noun_for(names.group), names.group, groups)
        self.parents = (
            Level(noun_for(names.parent), names.parent, parents) if names.parent else None
        )

    @property
    def levels(self) -> list[Level]:
        return [self.parents, self.groups] if self.parents else [self.groups]

    @property
    def extent(self) -> str:
        """Such as `48 centres in 8 regions`."""
        return " in ".join(level.noun.counted(len(level.units)) for level in self.levels[::-1])

    @cached_property
    def labels(self) -> list[str]:
        """By unit. A group's label is unique only within its parent, so it carries that too."""
        data = self.data
        if data.parent is None:
            return list(data.labels)
        pairs = zip(data.parent, data.labels, strict=True)
        return [*data.parent_labels, *(f"{data.parent_labels[p]} / {own}" for p, own in pairs)]

    def totals(self, by_row: Floats) -> Floats:
        """By unit."""
        data = self.data
        sums = sum_by(data.group, by_row, data.group_count)
        if data.parent is None:
            return sums
        return np.append(sum_by(data.parent, sums, len(data.parent_labels)), sums)

    @staticmethod
    def _rows_of(table: pd.DataFrame, **labels: str) -> pd.DataFrame:
        chosen = np.logical_and.reduce([table[name] == label for name, label in labels.items()])
        return pd.DataFrame(table[chosen]).reset_index(drop=True)

    def rows(self, quantity: Quantity) -> pd.DataFrame:
        """Of groups.csv, by unit."""
        return self._rows_of(self.answer.groups, parameter=quantity.term.name)

    def pooled(self, quantity: Quantity) -> Interval:
        return summary_of(self.rows(quantity))

    def method_rows(self, quantity: Quantity, method: str) -> pd.DataFrame:
        """Of pooling.csv, by unit: all empty if that step failed."""
        if self.fit.pooling is None:
            columns = ["mean", "sd", "q2.5", "q50", "q97.5", "shrinkage"]
            return pd.DataFrame(np.nan, index=range(len(self.labels)), columns=columns)
        return self._rows_of(self.fit.pooling.table, method=method, parameter=quantity.term.name)

    def raw(self, quantity: Quantity) -> Interval:
        return summary_of(self.method_rows(quantity, "none"))

    def standing_out(self, quantity: Quantity) -> Ints:
        """By unit: 1 if clearly above the population, −1 if clearly below, and otherwise 0."""
        sides = self.rows(quantity)["stands_out"].to_numpy()
        return np.select([sides == "above", sides == "below"], [1, -1])

    @cached_property
    def state(self) -> State:
        """Enough of Stan's draws for a figure or a rounded number."""
        kept = evenly_spaced(len(self.sample.state[self.engine.population[0]]), _DRAWS)
        return {name: values[kept] for name, values in self.sample.state.items()}

    @property
    def moderated(self) -> bool:
        return self.engine.standard.is_moderated

    def overall(self, quantity: Quantity) -> Interval:
        assert quantity.term.overall
        return self.parameter(quantity.term.overall)

    def population_row(self, name: str) -> "pd.Series[Any]":
        return self._rows_of(self.answer.population, parameter=name).iloc[0]

    def parameter(self, name: str) -> Interval:
        """These posteriors are often skewed, so the middle is the median."""
        return median_of(self.population_row(name))

    def spread(self, quantity: Quantity) -> Interval:
        return self.parameter(quantity.term.spread)
