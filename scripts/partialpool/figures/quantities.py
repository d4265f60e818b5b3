"""What each term of groups.csv is called, and the scale that it is shown on."""

import math
import re
from dataclasses import dataclass

from partialpool.config import Analysis
from partialpool.engines.protocol import Engine
from partialpool.figures.scales import CORRELATION, PERCENT, PLAIN, RATIO, Interval, Scale, position
from partialpool.figures.words import called, capital
from partialpool.model.description import Estimand
from partialpool.model.design import Design

_RAREST_IN_PERCENT = 0.002
_LONGEST_SHARED_LABEL = 30
_ROWS_TO_SHOW_A_FLOOR = 20


@dataclass(frozen=True)
class Quantity:
    term: Estimand
    name: str  # in the user's terms, to follow "the"
    short: str  # one or two words for it
    scale: Scale
    null: float | None = None  # the value that means no effect, as in the tables
    floor: float = -math.inf  # 0 for a measurement that the model lets be negative, but never is

    @property
    def axis_label(self) -> str:
        notes = {self.scale.suffix, "log scale" * self.scale.is_ratio} - {""}
        name = self.name[1:-1] if re.fullmatch("“[^”]*”", self.name) else capital(self.name)
        return name + "".join(f" ({note})" for note in notes)

    def span(self, predicted: Interval) -> str:
        """A prediction interval, less any part below the floor."""
        if predicted.low < self.floor < predicted.high:
            return f"up to {self.scale.text(predicted.high, self.scale.decimals(predicted))}"
        return self.scale.span(predicted)

    def label_among(self, panels: int) -> str:
        """The axis label where this many panels stand side by side."""
        fits = panels == 1 or len(self.axis_label) <= _LONGEST_SHARED_LABEL
        return self.axis_label if fits else capital(self.short) + self.unit

    @property
    def unit(self) -> str:
        """To follow the short name on an axis."""
        return self.scale.headed("")


def is_adjusted(engine: Engine) -> bool:
    return bool(engine.data.covariates) or engine.data.offset is not None


def crude_rate(data: Design) -> float:
    return float((data.outcome.sum() + 0.5) / data.size.sum())


def _rate(analysis: Analysis, engine: Engine, term: Estimand, crude: float) -> Quantity:
    names = analysis.names()
    event = called(analysis, names.outcome)
    if analysis.success_value is not None and not analysis.words_for(names.outcome):
        event = called(analysis, f"{names.outcome} = {analysis.success_value}")
    name = f"{'adjusted ' * is_adjusted(engine)}rate of {event}"
    if engine.model.likelihood.has_trials and crude >= _RAREST_IN_PERCENT:
        return Quantity(term, name, "rate", PERCENT)
    factor = 1 if crude >= 0.05 else 10 ** max(3, math.ceil(-math.log10(crude)))
    unit = called(analysis, names.size)
    if not analysis.size_column and not analysis.simulate:
        per = "row" if factor == 1 else f"{factor:,} rows"
    else:
        per = f"unit of {unit}" if factor == 1 else f"{factor:,} {unit}"
    scale = Scale(factor, per=f" per {factor:,}" * (factor > 1))
    return Quantity(term, f"{name} per {per}", "rate", scale)


def _effect(analysis: Analysis, term: Estimand) -> Quantity:
    words = analysis.names().outcome
    scale = {"risk_difference": PERCENT, "correlation": CORRELATION}.get(
        str(analysis.measure), PLAIN
    )
    if words.startswith("log "):
        words, scale = words.removeprefix("log "), RATIO
    name = words
    if analysis.arm and analysis.response:
        name += f" of {called(analysis, analysis.response)}"
    return Quantity(term, name, words, scale, null=0)


def quantities_of(
    analysis: Analysis, engine: Engine, rate: float | None = None
) -> tuple[Quantity, ...]:
    """The headline comes last. A rate speaks for the log odds ratio that it follows from.

    Counts get the unit that suits `rate`, which is by default their own crude rate.
    """
    data, last = engine.data, engine.model.estimands[-1]
    outcome = called(analysis, analysis.names().outcome)
    if engine.model.likelihood.is_count:
        return (_rate(analysis, engine, last, rate or crude_rate(data)),)
    if analysis.measure:
        return (_effect(analysis, last),)
    if data.varying is not None:
        column = called(analysis, data.varying.column)
        decimals = 2 - math.floor(math.log10(data.varying.values.std()))
        origin = position(data.varying.centre, max(decimals, 0))
        origin = origin.rstrip("0").rstrip(".") if "." in origin else origin
        return (
            Quantity(
                engine.model.estimands[0], f"{outcome} at {column} = {origin}", "intercept", PLAIN
            ),
            Quantity(last, f"change in {outcome} per unit of {column}", "slope", PLAIN, null=0),
        )
    if data.se is not None:
        return (Quantity(last, outcome, "value", PLAIN),)
    name = f"{'adjusted ' * is_adjusted(engine)}mean {outcome}"
    has_floor = data.row_count >= _ROWS_TO_SHOW_A_FLOOR and data.outcome.min() >= 0
    return (Quantity(last, name, "mean", PLAIN, floor=0 if has_floor else -math.inf),)
