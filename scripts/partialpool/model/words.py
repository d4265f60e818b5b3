"""A model's populations in words, for a methods paragraph."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from partialpool.model.description import STRENGTH, Model


class Noun(Protocol):
    @property
    def one(self) -> str: ...

    @property
    def many(self) -> str: ...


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
