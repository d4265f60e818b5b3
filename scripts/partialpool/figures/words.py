"""Sentences around the user's own column names and labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from partialpool.model.design import Predictor

METHOD_NAMES = {
    "none": "No pooling",
    "complete": "Complete pooling",
    "empirical_bayes": "Empirical Bayes",
    "hierarchical": "Hierarchical",
}
_LONGEST = 80  # characters of a label within a sentence


def right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)


def quoted(text: str) -> str:
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    # Without these isolates, the numbers that follow would be laid out backwards too.
    return f"“\u2068{text}\u2069”" if right_to_left(text) else f"“{text}”"


def contrast(indicator: Predictor) -> str:
    return f"{quoted(str(indicator.level))} in place of {quoted(str(indicator.reference))}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(items: Sequence[str], most: int | None = None) -> str:
    """A single item past `most` is named, as that is no longer than counting it."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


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


def tally(count: int) -> str:
    return f"{count:,}" if count else "none"


def noun_for(column: str, generic: str = "group") -> Noun:
    """`Hospital_ID` gives hospitals. A name that is no plain word gives `“Q7” groups`."""
    word = re.sub(r"[ _.](id|name|code|no|number)$", "", column.lower()).replace("_", " ")
    if not re.fullmatch(r"[a-z]{3,15}( [a-z]{3,15})?", word) or re.search("[^s]s$|^name$", word):
        return Noun(f"{quoted(column)} {generic}", f"{quoted(column)} {generic}s")
    if re.search("[^aeiou]y$", word):
        return Noun(word, f"{word[:-1]}ies")
    return Noun(word, word + ("es" if word.endswith(("ss", "x", "ch", "sh")) else "s"))
