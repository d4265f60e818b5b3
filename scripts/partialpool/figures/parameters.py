"""The population's parameters in the reader's words and units."""

from dataclasses import dataclass, replace

from partialpool.config import Analysis
from partialpool.engines.protocol import Engine
from partialpool.figures.nouns import noun_of
from partialpool.figures.quantities import Quantity, quantities_of
from partialpool.figures.scales import PLAIN, RATIO, Scale
from partialpool.figures.words import called, capital, quoted
from partialpool.model.words import Meaning, meaning_of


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

    def __init__(
        self, analysis: Analysis, engine: Engine, quantities: tuple[Quantity, ...] = ()
    ) -> None:
        self._analysis, self._engine = analysis, engine
        self._quantities = quantities or quantities_of(analysis, engine)
        factors = [term.factor for term in engine.model.terms]
        self._nouns = [noun_of(analysis, name) for name in factors]

    def __getitem__(self, name: str) -> Parameter:
        meaning = meaning_of(self._engine.model, name)
        own = (q for q in self._quantities if q.term == meaning.estimand)
        quantity = next(own, self._quantities[-1])
        scale, short = self._scale(meaning, quantity.scale), quantity.short
        if meaning.kind == "linked value" and scale.is_ratio and not quantity.scale.is_ratio:
            short = f"{self._engine.model.likelihood.ratio_name} against the outside risks"
        words = meaning.words.format(
            quantity=short,
            effect=self._engine.model.likelihood.ratio_name
            or ("factor" if scale.is_ratio else "effect"),
            groups=self._nouns[-1].many,
            outer=self._nouns[0].many,
            term=self._term(name.partition("[")[2][:-1]),
        )
        return Parameter(name, words, scale, meaning.alike.format(groups=self._nouns[-1].many))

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
            case "sd":
                return of_values.of_spreads
            case "linked value" if not likelihood.ratio_name:
                return of_values.spelled
            case "linked value" if self._engine.data.offset is None:
                link = "logit" if likelihood.has_trials else "log"
                return replace(of_values.spelled, held_as=link)
            case "linked sd" if likelihood.has_trials:
                return replace(RATIO.of_spreads, suffix=" in the odds")
            case "linked sd":
                return of_steps.of_spreads
            case "linked value" | "linked difference":
                return of_steps.of_differences
        return PLAIN
