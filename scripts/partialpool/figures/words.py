"""Sentences around the user's own column names and labels."""

import unicodedata
from collections.abc import Sequence

from partialpool.config import Analysis

METHOD_NAMES = {
    "none": "No pooling",
    "complete": "Complete pooling",
    "empirical_bayes": "Empirical Bayes",
    "hierarchical": "Hierarchical",
}
_LONGEST = 300  # characters of a label in a sentence: as in the tables, so that names stay distinct


def right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)


def quoted(text: str) -> str:
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    # Without these isolates, the numbers that follow would be laid out backwards too.
    return f"“\u2068{text}\u2069”" if right_to_left(text) else f"“{text}”"


def called(analysis: Analysis, column: str) -> str:
    """A column in a sentence: by the user's words for it, or else by its name in quotes."""
    words = analysis.words_for(column)
    return words[0] if words and not right_to_left(words[0]) else quoted((*words, column)[0])


def titled(analysis: Analysis, column: str) -> str:
    """A column as a heading or an axis label."""
    words = analysis.words_for(column)
    return capital(words[0]) if words else column


def has_sizes(analysis: Analysis) -> bool:
    """Whether counts come with trials or an exposure, and are not just one to a row."""
    if analysis.formula:
        return analysis.names().size != "rows"
    return bool(analysis.size_column or analysis.simulate)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(items: Sequence[str], most: int | None = None) -> str:
    """A single item past `most` is named, as that is no longer than counting it."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def tally(count: int) -> str:
    return f"{count:,}" if count else "none"
