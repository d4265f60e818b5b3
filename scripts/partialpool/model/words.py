"""A model in words: its populations for a methods paragraph, and what each parameter means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from partialpool.model.description import INTERCEPT, STRENGTH, Estimand, Model


class Noun(Protocol):
    @property
    def one(self) -> str: ...

    @property
    def many(self) -> str: ...


@dataclass(frozen=True)
class Meaning:
    """What a row of population.csv is, apart from any user's names and units."""

    # In `words`, {quantity} stands for the estimand, {groups} for the innermost factor's levels,
    # {outer} for the outermost's, {term} for what is in the parameter's brackets, and {effect}
    # for what a coefficient is called.
    words: str
    # A "value" and its "sd" are on the estimand's scale, and a "linked" one on the linear
    # predictor's. A "number" has no unit.
    kind: Literal["value", "sd", "linked value", "linked sd", "linked difference", "number"]
    estimand: Estimand
    alike: str = ""  # what a larger value makes more alike, if that is all that it does


def meaning_of(model: Model, parameter: str) -> Meaning:
    headline, family = model.estimands[-1], parameter.partition("[")[0]
    for estimand in model.estimands[::-1]:
        if parameter == estimand.overall:
            return Meaning("overall {quantity}", "value", estimand)
        if parameter == estimand.spread:
            of = " in {quantity}" * bool(model.slopes)
            kind: Literal["linked sd", "sd"] = "linked sd" if model.has_normal_effects else "sd"
            return Meaning("spread between {outer}" + of, kind, estimand)
    level = model.estimands[0] if model.by_coefficient else headline
    at_reference = " at the covariates' reference values" * bool(model.fixed)
    meanings = {
        "overall": Meaning("overall mean", "value", level),
        "mu": Meaning("central {quantity}" + at_reference, "linked value", level),
        "rate": Meaning("average {quantity}" + at_reference, "value", level),
        "coef": Meaning("{effect} for {term}", "linked difference", level),
        "sigma": Meaning("spread of rows within {groups}", "linked sd", level),
        "rho": Meaning(f"correlation of {INTERCEPT}s and slopes", "number", level),
        "dispersion": Meaning("likeness of rows within {groups}", "number", level, "rows"),
        "alpha": Meaning("successes that the population is worth", "number", level),
        "beta": Meaning("failures that the population is worth", "number", level),
        "oe_ratio": Meaning("ratio of observed to expected", "number", level),
    }
    if family in STRENGTH.values():
        return Meaning("likeness of the {groups}", "number", level, "{groups}")
    return meanings.get(family, Meaning("parameter", "number", level))


def describe_terms(
    model: Model, nouns: Sequence[Noun], quoted: Callable[[str], str]
) -> Iterator[str]:
    """A sentence for each term. `nouns` name each factor's levels, and `quoted` marks a column."""
    for depth, (term, noun) in enumerate(zip(model.terms, nouns, strict=True)):
        if term.population in STRENGTH:
            centre = f"the rate of their {nouns[depth - 1].one}" if depth else "an overall rate"
            yield (
                f"The rates of the {noun.many} were drawn from a {term.population} distribution "
                f"around {centre}, with one {STRENGTH[term.population]} parameter."
            )
        elif slopes := term.columns[1:]:
            tied = "correlated" if term.correlated else "independent"
            yield (
                f"Each {noun.one} had its own intercept and slope on "
                f"{' and '.join(map(quoted, slopes))}, drawn from {tied} normal distributions "
                "(means mu, sds tau)."
            )
        else:
            yield (
                f"The {model.likelihood.link_name} of the {noun.many} were drawn from a normal "
                "distribution (mean mu, sd tau)."
            )
