"""What each term of groups.csv is called, and the scale that it is shown on."""

import math
import re
from dataclasses import dataclass

from partialpool.config import Analysis
from partialpool.engines.protocol import AnyEngine
from partialpool.figures.predictors import Step, step_of
from partialpool.figures.scales import CORRELATION, PERCENT, PLAIN, RATIO, Interval, Scale, position
from partialpool.figures.words import called, capital, has_sizes, quoted
from partialpool.model.description import INTERCEPT, Estimand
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
    step: Step | None = None  # if it is the effect of a predictor that varies by group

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


def is_adjusted(engine: AnyEngine) -> bool:
    data = engine.data
    return bool(data.covariates or data.inputs) or data.offset is not None


def crude_rate(data: Design) -> float:
    return float((data.outcome.sum() + 0.5) / data.size.sum())


def _rate(analysis: Analysis, engine: AnyEngine, term: Estimand, crude: float) -> Quantity:
    names = analysis.names()
    event = called(analysis, names.outcome)
    if analysis.success_value is not None and not analysis.words_for(names.outcome):
        event = called(analysis, f"{names.outcome} = {analysis.success_value}")
    name = f"{'adjusted ' * is_adjusted(engine)}rate of {event}"
    if engine.model.likelihood.has_trials and crude >= _RAREST_IN_PERCENT:
        return Quantity(term, name, "rate", PERCENT)
    factor = 1 if crude >= 0.05 else 10 ** max(3, math.ceil(-math.log10(crude)))
    unit = called(analysis, names.size)
    if not has_sizes(analysis):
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


def outcome_quantity(analysis: Analysis, engine: AnyEngine, rate: float | None) -> Quantity:
    """The mean outcome, also of a model that reports its groups by their coefficients."""
    term = engine.model.estimands[-1]
    data, outcome = engine.data, called(analysis, analysis.names().outcome)
    if engine.model.likelihood.is_count:
        return _rate(analysis, engine, term, rate or crude_rate(data))
    if analysis.measure:
        return _effect(analysis, term)
    if data.se is not None:
        return Quantity(term, outcome, "value", PLAIN)
    name = f"{'adjusted ' * is_adjusted(engine)}mean {outcome}"
    has_floor = data.row_count >= _ROWS_TO_SHOW_A_FLOOR and not data.categories
    has_floor &= bool(data.outcome.min() >= 0)
    return Quantity(term, name, "mean", PLAIN, floor=0 if has_floor else -math.inf)


def _intercept(analysis: Analysis, data: Design, term: Estimand, steps: list[Step]) -> Quantity:
    places = {own.column: (own.centre, own.values) for own in data.factors[-1].slopes}
    for variable in data.coding.variables if data.coding else ():
        if not variable.levels and any(step.of == variable.name for step in steps):
            places[variable.name] = variable.centre, data.inputs[variable.name]
    parts = []
    for column, (centre, values) in places.items():
        origin = position(centre, max(2 - math.floor(math.log10(values.std())), 0))
        origin = origin.rstrip("0").rstrip(".") if "." in origin else origin
        parts.append(f"{called(analysis, column)} = {origin}")
    outcome = called(analysis, analysis.names().outcome)
    name = f"{outcome} at {', '.join(parts)}" if parts else f"mean {outcome}"
    return Quantity(term, name, "intercept", PLAIN)


def _slope(
    analysis: Analysis, engine: AnyEngine, term: Estimand, step: Step, is_alone: bool
) -> Quantity:
    """Under a log or logit link, it is shown as a ratio."""
    outcome, change = called(analysis, analysis.names().outcome), step.words(analysis)
    scale, ratio = PLAIN, engine.model.likelihood.ratio_name
    if analysis.measure:
        effect = _effect(analysis, term)
        outcome, scale = f"the {effect.name}", effect.scale.of_differences
    if ratio or scale.is_ratio:
        short, scale = ratio or "ratio", RATIO
        name = f"{short} of {'a higher ' * bool(engine.data.categories)}{outcome} for {change}"
    elif step.level is None:
        short, name = "slope", f"change in {outcome} per unit of {called(analysis, step.of)}"
    else:
        short, name = "difference", f"difference in {outcome} for {change}"
    if not is_alone or short == "ratio":
        short += f" for {called(analysis, step.of) if step.level is None else quoted(step.level)}"
    return Quantity(term, name, short, scale, null=0, step=step)


def quantities_of(
    analysis: Analysis, engine: AnyEngine, rate: float | None = None
) -> tuple[Quantity, ...]:
    """The headline comes last. A rate speaks for the log odds ratio that it follows from.

    Counts get the unit that suits `rate`, which is by default their own crude rate.
    """
    data, model = engine.data, engine.model
    slopes = [term for term in model.estimands if term.name.startswith("slope[")]
    if data.coding:
        steps = [step_of(data.coding, term.name) for term in slopes]
    else:
        steps = [Step(column, (column,)) for column in model.slopes]
    found = [
        _slope(analysis, engine, term, step, len(steps) == 1)
        for term, step in zip(slopes, steps, strict=True)
    ]
    if model.by_coefficient:
        intercept = next(term for term in model.estimands if term.name == INTERCEPT)
        return _intercept(analysis, data, intercept, steps), *found
    return *found, outcome_quantity(analysis, engine, rate)


def category_quantities(analysis: Analysis, engine: AnyEngine) -> tuple[Quantity, ...]:
    """The probability of each category of an ordinal outcome, from the lowest."""
    terms = {term.name: term for term in engine.model.estimands}
    outcome = called(analysis, analysis.names().outcome)
    return tuple(
        Quantity(
            terms[f"p[{name}]"],
            f"probability that {outcome} is {quoted(name)}",
            f"probability of {quoted(name)}",
            PERCENT,
        )
        for name in engine.model.categories
    )
