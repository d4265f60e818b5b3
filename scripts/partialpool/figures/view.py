"""A verified fit, arranged as figures and sentences need it. Values are on the tables' scale."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config import Analysis
from partialpool.draws import draw_count, resized
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.figures.nouns import Noun, factor_columns, nouns_of
from partialpool.figures.parameters import Parameters
from partialpool.figures.quantities import Quantity, category_quantities, crude_rate, quantities_of
from partialpool.figures.scales import Interval, median_of, summary_of
from partialpool.figures.spreads import spread_of
from partialpool.figures.words import called, titled
from partialpool.model.draws import State
from partialpool.model.nesting import level_within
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
    """With a formula it shows the levels of one factor, and `panels` has a view for each."""

    def __init__(
        self,
        analysis: Analysis,
        fit: FitRecord,
        rate: float | None = None,
        factor: int | None = None,
    ) -> None:
        """Counts are shown in the unit that suits `rate`, which is by default their own. `factor`
        is the position of a term other than the leading one."""
        assert fit.engine and fit.answer and fit.sample
        self.analysis, self.fit, self.rate, self.leads = analysis, fit, rate, factor is None
        self.answer, self.sample = fit.answer, fit.sample
        self.engine: AnyEngine = fit.engine
        if factor is not None:
            assert self.formula
            self.engine = self.formula.panel(factor)
        self.data, self.model = self.engine.data, self.engine.model
        self.quantities = quantities_of(analysis, self.engine, rate)
        self.categories = category_quantities(analysis, self.engine)
        self.parameters = Parameters(analysis, fit.engine, rate)
        self.headline = self.quantities[-1]
        self.nouns, count = nouns_of(analysis, self.model, self.data), len(self.data.parent_labels)
        parents, groups = np.split(np.arange(count + self.data.group_count), [count])
        self.groups = self._level(self.model.lead, groups)
        self.parents = self._level(0, parents) if count else None
        self._rows: dict[str, pd.DataFrame] = {}
        self._pooled: dict[Quantity, Interval] = {}
        self._decimals: dict[Quantity, Ints] = {}
        self._spreads: dict[Quantity, Interval] = {}

    def _level(self, term: int, units: Ints) -> Level:
        columns = factor_columns(self.analysis, self.model)[term]
        heading = ":".join(map(self.titled, columns if self.formula else columns[-1:]))
        return Level(self.nouns[term], heading, units)

    @property
    def formula(self) -> Multilevel | None:
        """The engine, if it is a formula's."""
        return self.engine if isinstance(self.engine, Multilevel) else None

    @property
    def single(self) -> Engine | None:
        """The engine, if it is one of the others."""
        return None if self.formula else cast(Engine, self.engine)

    @cached_property
    def panels(self) -> list[FitView]:
        """A view for each factor of a formula, the leading one first."""
        if not self.formula:
            return [self]
        others = (at for at in range(len(self.model.terms)) if at != self.model.lead)
        found = [self, *(FitView(self.analysis, self.fit, self.rate, at) for at in others)]
        for view in found[1:]:
            view.panels = found
        return found

    @property
    def outer(self) -> list[int]:
        """The terms of a formula that this factor is nested in, the nearest first."""
        around = set(self.formula.publisher.mix.holders if self.formula else ()) - {self.model.lead}
        return sorted(around, key=lambda at: -len(self.data.factors[at].labels))

    @property
    def suffix(self) -> str:
        """What sets the names of this factor's figures, and its section, apart from the lead's."""
        return "" if self.leads else f"_factor{self.model.lead + 1}"

    @property
    def pictured(self) -> tuple[Quantity, ...]:
        """As many of the quantities as one figure has room for."""
        return self.quantities if len(self.quantities) <= 2 else (self.quantities[0], self.headline)

    @cached_property
    def predictors(self) -> dict[str, bool]:
        """The columns that estimates allow for, and whether each group has one value of each."""
        if self.single:
            pairs = zip(self.data.covariates, self.single.standard.is_trait[-1], strict=True)
            return {own.column: bool(is_trait) for own, is_trait in pairs}
        assert self.formula and self.data.coding
        traits = self.formula.publisher.mix.trait_inputs
        return {
            column: key in traits
            for variable in self.data.coding.variables
            for column, key in zip(variable.expression.columns, variable.keys, strict=True)
        }

    def called(self, column: str) -> str:
        return called(self.analysis, column)

    def titled(self, column: str) -> str:
        return titled(self.analysis, column)

    @cached_property
    def baseline(self) -> int | None:
        """Its unit. It is the one group that is not compared with the baseline."""
        rows, units = self.rows(self.headline), self.groups.units
        if "p_above_baseline" not in rows or not self.leads:
            return None
        return int(units[rows["p_above_baseline"].isna().to_numpy()[units].argmax()])

    @property
    def threshold(self) -> float | None:
        """On the tables' scale, if this factor's levels were compared with one."""
        rows = self.rows(self.headline)
        is_compared = "p_above_threshold" in rows and rows["p_above_threshold"].notna().any()
        return self.analysis.threshold_in_tables if is_compared else None

    def is_focus(self, quantity: Quantity) -> bool:
        """Whether it is an effect of the predictor that the key `focus` names."""
        return quantity.step is not None and self.analysis.focus in quantity.step.columns

    @property
    def is_choice(self) -> bool:
        """Whether the reader will pick one group, as in an experiment."""
        noun = self.groups.noun
        is_experiment = bool(self.analysis.baseline) and not noun.is_person_or_place
        return self.leads and bool(self.analysis.better) and (noun.is_option or is_experiment)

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
        """Such as `48 centres in 8 regions`, or `24 plates and 6 samples`."""
        factors = self.data.factors
        order = sorted(range(len(factors)), key=lambda at: (-len(factors[at].labels), -at))
        text = self.nouns[order[0]].counted(len(factors[order[0]].labels))
        for inner, at in pairwise(order):
            is_nested = level_within(factors[inner], factors[at]) is not None
            text += (
                f" {'in' if is_nested else 'and'} {self.nouns[at].counted(len(factors[at].labels))}"
            )
        return text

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

    def quantity(self, parameter: str) -> Quantity | None:
        """The one that shows this parameter of groups.csv. A raw effect shows in its slope."""
        name = "theta" if parameter == "effect" else re.sub(r"^effect\[", "slope[", parameter)
        return next((own for own in self.quantities if own.term.name == name), None)

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that are about this factor."""
        if "factor" not in table or not self.formula:
            return table
        return self._rows_of(table, factor=self.model.groups.factor)

    def rows(self, quantity: Quantity) -> pd.DataFrame:
        """Of groups.csv, by unit."""
        name = quantity.term.name
        if name not in self._rows:
            self._rows[name] = self._rows_of(self.own(self.answer.groups), parameter=name)
        return self._rows[name]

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

    @property
    def new_level(self) -> str:
        """Such as `a new class in a new school`."""
        around = [0] if self.parents else self.outer[:1]
        return " in ".join(f"a new {self.nouns[at].one}" for at in (self.model.lead, *around))

    def new_group(self, quantity: Quantity) -> Interval | None:
        findings, factor = self.fit.findings, self.model.groups.factor
        return median_of(findings.new_group(quantity.term.name, factor)) if findings else None

    def method_rows(self, quantity: Quantity, method: str) -> pd.DataFrame:
        """Of pooling.csv, by unit: all empty if that step failed, or has no such rows."""
        if self.fit.pooling:
            table = self.own(self.fit.pooling.table)
            if len(rows := self._rows_of(table, method=method, parameter=quantity.term.name)):
                return rows
        columns = ["mean", "sd", "q2.5", "q50", "q97.5", "shrinkage"]
        return pd.DataFrame(np.nan, index=range(len(self.labels)), columns=columns)

    def raw(self, quantity: Quantity) -> Interval:
        return summary_of(self.method_rows(quantity, "none"))

    def standing_out(self, quantity: Quantity) -> Ints:
        """By unit: 1 if clearly above the population, −1 if clearly below, and otherwise 0."""
        sides = self.rows(quantity)["stands_out"].to_numpy()
        return np.select([sides == "above", sides == "below"], [1, -1])

    @cached_property
    def state(self) -> State:
        """Enough of Stan's draws for a figure or a rounded number."""
        return resized(self.sample.state, min(draw_count(self.sample.state), _DRAWS))

    @property
    def moderated(self) -> bool:
        return any(self.predictors.values())

    def overall(self, quantity: Quantity) -> Interval:
        assert quantity.term.overall
        return self.parameter(quantity.term.overall)

    def population_row(self, name: str) -> pd.Series[Any]:
        return self._rows_of(self.answer.population, parameter=name).iloc[0]

    def parameter(self, name: str) -> Interval:
        """These posteriors are often skewed, so the middle is the median."""
        return median_of(self.population_row(name))

    def spread(self, quantity: Quantity) -> Interval:
        """The sd between groups, or between their parents if they have any."""
        if quantity not in self._spreads:
            found: str | Floats = quantity.term.spread
            if self.formula:
                found = spread_of(self.formula, quantity.term.name, self.sample.state)
            self._spreads[quantity] = (
                self.parameter(found) if isinstance(found, str) else interval_of(found)
            )
        return self._spreads[quantity]


def views_of(record: AnalysisRecord) -> Iterator[tuple[FitRecord, FitView | None]]:
    """Every fit of a `by` analysis, and a view of each verified one. All share one unit."""
    rates = (crude_rate(fit.data) for fit in record.fits() if fit.answer and fit.data)
    rate = max(rates, default=None)
    for fit in record.fits():
        yield fit, None if fit.answer is None else FitView(record.analysis, fit, rate)
