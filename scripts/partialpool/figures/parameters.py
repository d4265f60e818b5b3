"""The population's parameters in the reader's words and units."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.config import Analysis
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine
from partialpool.figures.nouns import nouns_of
from partialpool.figures.predictors import column_words, origin_words
from partialpool.figures.quantities import category_quantities, quantities_of
from partialpool.figures.scales import PERCENT, PLAIN, RATIO, Scale
from partialpool.figures.words import called, capital, listed, quoted
from partialpool.model.description import INTERCEPT
from partialpool.model.priors.centring import constant_columns
from partialpool.model.words import Meaning, meaning_of, meanings_of_term


@dataclass(frozen=True)
class Parameter:
    name: str  # as in population.csv
    words: str  # to follow "the"
    scale: Scale
    alike: str = ""  # see Meaning

    def towards(self, direction: int) -> str:
        """What a prior favours once it is moved up (1) or down (−1)."""
        if self.alike:
            return f"{self.alike} that are {'more' if direction > 0 else 'less'} alike"
        return f"a {'higher' if direction > 0 else 'lower'} {self.words}"

    @property
    def axis_label(self) -> str:
        joint = ", from" if self.scale.held_as else ":"
        return f"{self.scale.headed(capital(self.words))}{joint} {self.name}"


class Parameters:
    """It needs no answer, so that the figures of a failed fit can use it too."""

    def __init__(self, analysis: Analysis, engine: AnyEngine, rate: float | None = None) -> None:
        """Counts are shown in the unit that suits `rate`."""
        self._analysis, self._engine, self._rate = analysis, engine, rate
        self._nouns = nouns_of(analysis, engine.model, engine.data)
        self._panels = engine.panels if isinstance(engine, Multilevel) else []
        self._owners = {name: own for own in self._panels for name in meanings_of_term(own.model)}
        coding = engine.data.coding
        levels = constant_columns(coding, coding.fixed) if coding else []
        self._levels = [coding.fixed[at].name for at in levels if coding]

    def __getitem__(self, name: str) -> Parameter:
        analysis, engine = self._analysis, self._owners.get(name, self._engine)
        meaning, likelihood = meaning_of(engine.model, name, self._levels), engine.model.likelihood
        quantities = category_quantities(analysis, engine)
        quantities += quantities_of(analysis, engine, self._rate)
        quantity = next((q for q in quantities if q.term == meaning.estimand), quantities[-1])
        scale, short = self._scale(meaning, quantity.scale), quantity.short
        if meaning.kind == "linked value" and scale.is_ratio and not quantity.scale.is_ratio:
            against = "outside risks" if analysis.expected else "offset"
            short = f"{likelihood.ratio_name} against the {against}"
        groups = self._nouns[engine.model.lead].many
        if self._panels and name not in self._owners:  # the rows lie within the finest factor
            groups = self._nouns[int(np.argmax([len(f.labels) for f in engine.data.factors]))].many
        words = meaning.words.format(
            quantity=short,
            effect=likelihood.ratio_name or ("factor" if scale.is_ratio else "effect"),
            groups=groups,
            outer=self._nouns[0].many,
            **self._about(name, meaning, engine),
        )
        return Parameter(name, words, scale, meaning.alike.format(groups=groups))

    def _about(self, name: str, meaning: Meaning, engine: AnyEngine) -> dict[str, str]:
        """The fields of a meaning that name the user's predictors."""
        inside, data = name.partition("[")[2][:-1], engine.data
        if data.coding is None:
            return {"term": self._term(inside)}
        among = data.coding.varying[data.lead] if name in self._owners else data.coding.fixed
        terms = [
            column_words(self._analysis, data.coding, column) or f"the {INTERCEPT}"
            for column in among
            if column.name in meaning.columns
        ]
        if name.startswith("cut["):
            terms = [quoted(data.categories[int(inside) - 1])]
        taken = {at for own in among if own.name in meaning.columns for at in own.variables}
        others = tuple(column for column in among if not taken & set(column.variables))
        return {"term": listed(terms), "origin": origin_words(self._analysis, data.coding, others)}

    def _term(self, name: str) -> str:
        for predictor in self._engine.data.predictors:
            if predictor.name == name:
                column = called(self._analysis, predictor.column)
                return column + ("" if predictor.level is None else f" = {quoted(predictor.level)}")
        return quoted(name)

    def _scale(self, meaning: Meaning, of_values: Scale) -> Scale:
        likelihood = self._engine.model.likelihood
        # Under a log or logit link, a step in the linear predictor is a ratio.
        of_steps = RATIO if likelihood.ratio_name else of_values
        match meaning.kind:
            case "value":
                return of_values.spelled
            case "share":
                return PERCENT
            case "sd":
                return of_values.of_spreads
            case "linked value" if not likelihood.ratio_name:
                return of_values.spelled
            case "linked value" if self._engine.data.offset is None:
                link = "logit" if likelihood.has_trials else "log"
                return replace(of_values.spelled, held_as=link)
            case "linked sd" if likelihood.ratio_name == "odds ratio":
                return replace(RATIO.of_spreads, suffix=" in the odds")
            case "linked sd":
                return of_steps.of_spreads
            case "linked value" | "linked difference":
                return of_steps.of_differences
        return PLAIN
