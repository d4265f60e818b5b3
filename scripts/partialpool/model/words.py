"""A model in words: its populations for a methods paragraph, and what each parameter means."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, Protocol

from partialpool.model.description import INTERCEPT, STRENGTH, Estimand, GroupTerm, Model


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
    # for what a coefficient is called. With a formula, {groups} are the levels of the model's
    # leading factor, and {origin} is a clause that says where an intercept holds.
    words: str
    # A "value" and its "sd" are on the estimand's scale, and a "linked" one on the linear
    # predictor's. A "share" is from 0 to 1, and a "number" has no unit.
    kind: Literal[
        "value", "sd", "linked value", "linked sd", "linked difference", "share", "number"
    ]
    estimand: Estimand
    alike: str = ""  # what a larger value makes more alike, if that is all that it does
    columns: tuple[str, ...] = ()  # those of a formula's design that {term} stands for


def meanings_of_term(model: Model) -> dict[str, Meaning]:
    """By name, the parameters of a formula that belong to its leading factor."""
    columns, level, found = model.groups.columns, model.estimands[-1], {}
    for column in columns:
        words = "spread between {groups} in the {effect} for {term}"
        if column == INTERCEPT:
            words = "spread between {groups}" + "{origin}" * (len(columns) > 1)
        name = model.varying_name("tau", column, model.lead)
        found[name] = Meaning(words, "linked sd", level, columns=(column,))
    for pair in combinations(columns, 2):
        words = "correlation over {groups} of the effects for {term}"
        name = model.varying_name("rho", ",".join(pair), model.lead)
        found[name] = Meaning(words, "number", level, columns=pair)
    words = "share of the variance between {groups}"
    found[f"share[{model.groups.factor}]"] = Meaning(words, "share", level)
    for estimand in model.estimands:
        if estimand.overall:
            whose = " of the {groups}" * ("|" in estimand.overall and len(model.terms) > 1)
            found[estimand.overall] = Meaning("overall {quantity}" + whose, "value", estimand)
    return found


def _meaning_in_formula(model: Model, parameter: str, levels: Collection[str]) -> Meaning | None:
    (family, _, inside), level = parameter.removesuffix("]").partition("["), model.estimands[-1]
    if own := meanings_of_term(model).get(parameter):
        return own
    if family in ("coef", "mu"):
        column = inside or INTERCEPT
        if column not in levels:
            return Meaning("{effect} for {term}", "linked difference", level, columns=(column,))
        words = "median" if model.family == "lognormal" else "{quantity}"
        words = "central " + ("value" if model.by_coefficient else words)
        words += " for {term}" * (column != INTERCEPT) + "{origin}"
        return Meaning(words, "linked value", level, columns=(column,))
    sigma = "residual spread of rows"
    if model.dispersed:
        sigma = "spread of estimates within {groups}, beyond their standard errors"
    return {
        "sigma": Meaning(sigma, "linked sd", level),
        "share": Meaning("residual share of the variance", "share", level),
        "cut": Meaning("log odds of {term} or lower{origin}", "number", level),
        "shape": Meaning("likeness of rows within {groups}", "number", level, "rows"),
    }.get(family)


def meaning_of(model: Model, parameter: str, levels: Collection[str] = (INTERCEPT,)) -> Meaning:
    """`levels` are the columns of a formula whose coefficients are levels, and not differences."""
    if model.formula and (found := _meaning_in_formula(model, parameter, levels)):
        return found
    headline, family = model.estimands[-1], parameter.partition("[")[0]
    for estimand in () if model.formula else model.estimands[::-1]:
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


def _describe_varying(term: GroupTerm, noun: Noun, quoted: Callable[[str], str]) -> str:
    slopes = [quoted(column) for column in term.columns if column != INTERCEPT]
    own = [INTERCEPT] * (INTERCEPT in term.columns)
    if slopes:
        own.append(f"coefficient{'s' * (len(slopes) > 1)} of {', '.join(slopes)}")
    source = "a normal distribution with mean 0 (sd tau)"
    if len(term.columns) > 1:
        source = "independent normal distributions with mean 0 (sds tau)"
        if term.correlated:
            source = "a joint normal distribution with mean 0 (sds tau, correlations rho)"
    return f"Each {noun.one} added its own {' and '.join(own)}, drawn from {source}."


def describe_terms(
    model: Model, nouns: Sequence[Noun], quoted: Callable[[str], str]
) -> Iterator[str]:
    """A sentence for each term. `nouns` name each factor's levels, and `quoted` marks a column."""
    for depth, (term, noun) in enumerate(zip(model.terms, nouns, strict=True)):
        if model.formula:
            yield _describe_varying(term, noun, quoted)
        elif term.population in STRENGTH:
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
