"""A verified fit, arranged as figures and sentences need it. Values are on the tables' scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, evenly_spaced, sum_by
from partialpool.config import Analysis
from partialpool.figures.nouns import Noun, noun_of
from partialpool.figures.parameters import Parameters
from partialpool.figures.quantities import Quantity, crude_rate, quantities_of
from partialpool.figures.scales import Interval, median_of, summary_of
from partialpool.figures.words import called, titled
from partialpool.model.draws import State
from partialpool.record import AnalysisRecord, FitRecord

_DRAWS = 2000


@dataclass(frozen=True)
class Level:
    """The groups, or the parents above them."""

    noun: Noun
    heading: str
    units: Ints


def interval_of(draws: Floats) -> Interval:
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    return Interval(median, low, high)


def extremes(units: Ints, values: Floats, most: int) -> Ints:
    """The units from the highest value down, less the middle ones if there are too many."""
    ordered = units[np.argsort(-values[units], kind="stable")]
    return ordered if len(units) <= most else np.r_[ordered[: most // 2], ordered[-(most // 2) :]]


class FitView:
    def __init__(self, analysis: Analysis, fit: FitRecord, rate: float | None = None) -> None:
        """Counts are shown in the unit that suits `rate`, which is by default their own."""
        assert fit.engine and fit.answer and fit.sample
        self.analysis, self.fit = analysis, fit
        self.engine, self.answer, self.sample = fit.engine, fit.answer, fit.sample
        self.data, self.model = fit.engine.data, fit.engine.model
        self.quantities = quantities_of(analysis, fit.engine, rate)
        self.parameters = Parameters(analysis, fit.engine, self.quantities)
        self.headline = self.quantities[-1]
        names, count = analysis.names(), len(self.data.parent_labels)
        parents, groups = np.split(np.arange(count + self.data.group_count), [count])
        self.groups = self._level(names.group, groups)
        self.parents = self._level(names.parent, parents) if names.parent else None
        self._pooled: dict[Quantity, Interval] = {}
        self._decimals: dict[Quantity, Ints] = {}

    def _level(self, column: str, units: Ints) -> Level:
        return Level(noun_of(self.analysis, column), self.titled(column), units)

    def called(self, column: str) -> str:
        return called(self.analysis, column)

    def titled(self, column: str) -> str:
        return titled(self.analysis, column)

    @cached_property
    def baseline(self) -> int | None:
        """Its unit. It is the one group that is not compared with the baseline."""
        rows, units = self.rows(self.headline), self.groups.units
        if "p_above_baseline" not in rows:
            return None
        return int(units[rows["p_above_baseline"].isna().to_numpy()[units].argmax()])

    @property
    def is_choice(self) -> bool:
        """Whether the reader will pick one group, as in an experiment."""
        noun = self.groups.noun
        is_experiment = bool(self.analysis.baseline) and not noun.is_person_or_place
        return bool(self.analysis.better) and (noun.is_option or is_experiment)

    def best_first(self, units: Ints) -> Ints:
        """From units that run from the highest down."""
        return units[::-1] if self.analysis.better == "lower" else units

    def ranks(self, units: Ints) -> Interval:
        """Counted from the best if there is one, and otherwise from the lowest."""
        rows = self.rows(self.headline).iloc[units]
        stem = "rank_from_best" if self.analysis.better else "rank"
        return Interval(*(rows[f"{stem}_{q}"].to_numpy(float) for q in ("q50", "q2.5", "q97.5")))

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
        if quantity not in self._pooled:
            self._pooled[quantity] = summary_of(self.rows(quantity))
        return self._pooled[quantity]

    def decimals(self, quantity: Quantity) -> Ints:
        """By unit, so that an estimate is rounded alike wherever it appears."""
        if quantity not in self._decimals:
            pooled = self.pooled(quantity)
            by_level = [quantity.scale.common_decimals(pooled.at(own.units)) for own in self.levels]
            self._decimals[quantity] = np.concatenate(by_level)
        return self._decimals[quantity]

    def estimate(self, quantity: Quantity, unit: int) -> str:
        """With its unit of measure, for a sentence."""
        middle, decimals = self.pooled(quantity).middle[unit], self.decimals(quantity)[unit]
        return quantity.scale.spelled.text(middle, decimals)

    def new_group(self, quantity: Quantity) -> Interval | None:
        findings = self.fit.findings
        return median_of(findings.new_group(quantity.term.name)) if findings else None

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


def views_of(record: AnalysisRecord) -> Iterator[tuple[FitRecord, FitView | None]]:
    """Every fit of a `by` analysis, and a view of each verified one. All share one unit."""
    rates = (crude_rate(fit.data) for fit in record.fits() if fit.answer and fit.data)
    rate = max(rates, default=None)
    for fit in record.fits():
        yield fit, None if fit.answer is None else FitView(record.analysis, fit, rate)
