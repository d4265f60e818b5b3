"""What to call the groups. A plural is made only of a word that is known to be an English noun."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from partialpool.config import Analysis
from partialpool.figures.words import quoted
from partialpool.model.description import Model
from partialpool.model.design import Design

# Things that one chooses between.
_OPTIONS = """ad advert alternative arm banner bucket campaign candidate creative design headline
layout offer option promotion strategy treatment variant variation version"""
# Things that are compared, but that nobody picks one of, even if there is a baseline.
_PEOPLE_AND_PLACES = """area athlete borough center centre child city clinic clinician college
community consultant country county department district doctor employee facility family hospital
household individual institution man municipality nation neighborhood neighbourhood nurse
participant patient person physician practice provider province pupil region respondent school site
state student subject surgeon teacher town trust university village ward woman worker"""
_OTHERS = """account age agency agent airline airport animal article author bank batch block board
branch brand breed brood building business cage carrier case cask category cell channel chick class
classroom client club cluster cohort company condition course customer day destination device diet
division dose driver lecturer plate replicate visit wave word
drug event experiment factory farm field firm flock game group herd industry item job judge lab
laboratory lake language league level line litter location lot machine market method model month
mother mouse office operator origin page paper parent period plant platform player plot population
product program programme project quarter question rat rater river route run sample season sector
segment session ship shop source station store stratum stream study supplier survey task team test
tree trial type unit user variety vehicle vendor week year zone"""
_KNOWN = frozenset(f"{_OPTIONS} {_PEOPLE_AND_PLACES} {_OTHERS}".split())
_IRREGULAR = {
    "child": "children",
    "man": "men",
    "mouse": "mice",
    "person": "people",
    "stratum": "strata",
    "woman": "women",
}


@dataclass(frozen=True)
class Noun:
    one: str
    many: str

    def counted(self, count: int) -> str:
        return f"{count:,} {self.one if count == 1 else self.many}"

    def are(self, count: int) -> str:
        """Such as `3 wards are` and `no ward is`."""
        subject = self.counted(count) if count else f"no {self.one}"
        return f"{subject} {'are' if count > 1 else 'is'}"

    @property
    def is_option(self) -> bool:
        return _split(self.one)[1].lower() in _OPTIONS.split()

    @property
    def is_person_or_place(self) -> bool:
        return _split(self.one)[1].lower() in _PEOPLE_AND_PLACES.split()


def _split(phrase: str) -> tuple[str, str, str]:
    """Around the word that takes the plural: the last, or the one before an `of`."""
    start, of, rest = phrase.partition(" of ")
    before, space, word = start.rpartition(" ")
    return before + space, word, of + rest


def _plural(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return _IRREGULAR.get(word, word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s"))


_SINGULAR = {_plural(word): word for word in _KNOWN}


def noun_for(column: str, label: Sequence[str] = (), otherwise: Noun | None = None) -> Noun:
    """`Hospital_ID` gives hospitals, and `provnum` gives `“provnum” groups`. `label` is the
    user's own word for the column, and perhaps its plural."""
    if len(label) == 2:
        return Noun(*label)
    spaced = re.sub(r"[_.]|(?<=[a-z])(?=[A-Z])", " ", column).lower()
    phrase = label[0] if label else re.sub(r" (id|name|code|no|number)$", "", spaced)
    before, word, after = _split(phrase)
    word = _SINGULAR.get(word, word)
    is_users_noun = label and re.fullmatch(r"[A-Za-z-]*([a-rt-zA-Z]|ss)", word)
    if is_users_noun or (word.lower() in _KNOWN and re.fullmatch(r"[a-z ]{,30}", phrase)):
        return Noun(before + word + after, before + _plural(word) + after)
    name = quoted(label[0] if label else column)
    return (None if label else otherwise) or Noun(f"{name} group", f"{name} groups")


def noun_of(analysis: Analysis, column: str) -> Noun:
    """A table of effects with a row for each group is one of studies, whatever its heading."""
    is_review = analysis.measure and not analysis.arm
    studies = Noun("study", "studies") if is_review else None
    return noun_for(column, analysis.words_for(column), studies)


def factor_columns(analysis: Analysis, model: Model) -> list[tuple[str, ...]]:
    """For each term, the user's columns whose labels make its levels."""
    if analysis.formula:
        return list(analysis.parsed_formula.bars)
    if analysis.group:
        return [analysis.group[: depth + 1] for depth in range(len(model.terms))]
    return [(term.factor,) for term in model.terms]


def nouns_of(analysis: Analysis, model: Model, data: Design) -> list[Noun]:
    """For each term. The levels of `school:class` are classes, unless `class` is also a predictor
    or a factor by itself. Then they are combinations, as one worker on one machine is."""
    factors, found = factor_columns(analysis, model), []
    predictors = analysis.parsed_formula.predictors if analysis.formula else ()
    for columns, factor in zip(factors, data.factors, strict=True):
        last, is_one_row = columns[-1], len(factor.labels) == data.row_count
        if columns[1:] and (last in predictors or sum(own[-1] == last for own in factors) > 1):
            name = quoted(":".join(columns))
            found.append(Noun(f"{name} combination", f"{name} combinations"))
        elif data.se is not None and is_one_row and len(factors) > 1:
            found.append(noun_for(last, analysis.words_for(last), Noun("estimate", "estimates")))
        elif factors[1:]:  # only one factor's levels can be the studies, and nothing says which
            found.append(noun_for(last, analysis.words_for(last)))
        else:
            found.append(noun_of(analysis, last))
    return found
