"""What each term of groups.csv is called, and the scale that it is shown on."""

import math
import re
from dataclasses import dataclass

from partialpool.config import Analysis
from partialpool.engines.protocol import Engine
from partialpool.figures.scales import CORRELATION, PERCENT, PLAIN, RATIO, Scale, position
from partialpool.figures.words import capital, quoted
from partialpool.model.description import Estimand

_RAREST_IN_PERCENT = 0.002
_LONGEST_SHARED_LABEL = 30


@dataclass(frozen=True)
class Quantity:
    term: Estimand
    name: str  # in the user's terms, to follow "the"
    short: str  # one or two words for it
    scale: Scale
    null: float | None = None  # the value that means no effect, as in the tables

    @property
    def axis_label(self) -> str:
        notes = {self.scale.suffix, "log scale" * self.scale.is_ratio} - {""}
        name = self.name[1:-1] if re.fullmatch("“[^”]*”", self.name) else capital(self.name)
        return name + "".join(f" ({note})" for note in notes)

    def label_among(self, panels: int) -> str:
        """The axis label where this many panels stand side by side."""
        fits = panels == 1 or len(self.axis_label) <= _LONGEST_SHARED_LABEL
        return self.axis_label if fits else capital(self.short) + self.unit

    @property
    def unit(self) -> str:
        """To follow the short name on an axis."""
        return f" ({self.scale.suffix})" if self.scale.suffix else ""


def is_adjusted(engine: Engine) -> bool:
    return bool(engine.data.covariates) or engine.data.offset is not None


def _rate(analysis: Analysis, engine: Engine, term: Estimand) -> Quantity:
    data, names = engine.data, analysis.names()
    event = names.outcome
    if analysis.success_value is not None:
        event += f" = {analysis.success_value}"
    name = f"{'adjusted ' * is_adjusted(engine)}rate of {quoted(event)}"
    crude = (data.outcome.sum() + 0.5) / data.size.sum()
    if engine.model.likelihood.has_trials and crude >= _RAREST_IN_PERCENT:
        return Quantity(term, name, "rate", PERCENT)
    factor = 1 if crude >= 0.05 else 10 ** max(3, math.ceil(-math.log10(crude)))
    unit = quoted(names.size)
    if not analysis.size_column and not analysis.simulate:
        per = "row" if factor == 1 else f"{factor:,} rows"
    else:
        per = f"unit of {unit}" if factor == 1 else f"{factor:,} {unit}"
    return Quantity(term, f"{name} per {per}", "rate", Scale(factor))


def _effect(analysis: Analysis, term: Estimand) -> Quantity:
    words = analysis.names().outcome
    scale = {"risk_difference": PERCENT, "correlation": CORRELATION}.get(
        str(analysis.measure), PLAIN
    )
    if words.startswith("log "):
        words, scale = words.removeprefix("log "), RATIO
    name = (
        f"{words} of {quoted(analysis.response)}" if analysis.arm and analysis.response else words
    )
    return Quantity(term, name, words, scale, null=0)


def quantities_of(analysis: Analysis, engine: Engine) -> tuple[Quantity, ...]:
    """The headline comes last. A rate speaks for the log odds ratio that it follows from."""
    data, last, outcome = engine.data, engine.model.estimands[-1], quoted(analysis.names().outcome)
    if engine.model.likelihood.is_count:
        return (_rate(analysis, engine, last),)
    if analysis.measure:
        return (_effect(analysis, last),)
    if data.varying is not None:
        column = quoted(data.varying.column)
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
    return (Quantity(last, f"{'adjusted ' * is_adjusted(engine)}mean {outcome}", "mean", PLAIN),)
