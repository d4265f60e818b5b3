"""The kinds of value that keys take, allowing for what YAML does to unquoted text."""

import codecs
import difflib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, keys: Any) -> Any:
        """A key whose entries are all commented out is as good as absent."""
        if not isinstance(keys, Mapping):
            return keys
        empty = {key for key in cls.model_fields if keys.get(key) is None}
        return {key: value for key, value in keys.items() if key not in empty}


def _is_slip(word: str, choice: str) -> bool:
    """Whether a few wrong keys would turn one into the other. Another number is no slip."""
    numbers = [re.findall(r"\d+", text) for text in (word, choice)]
    if all(numbers) and numbers[0] != numbers[1]:
        return False
    word, choice = (re.sub(r"[\W_]", "", text) for text in (word, choice))
    shorter, longer = sorted((len(word), len(choice)))
    blocks = difflib.SequenceMatcher(None, word, choice).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    cut_short = len(word) >= 3 and choice.startswith(word)
    return cut_short or (shared >= 2 and longer - shared <= 1 + shorter // 6)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice that `word` is a likely slip for, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    for close in difflib.get_close_matches(word.casefold(), by_folded):
        if _is_slip(word.casefold(), close):
            return f"Did you mean {by_folded[close]!r}?"
    shown = [repr(choice) for choice in list(by_folded.values())[:60]]
    return f"Choose from {', '.join(shown)}{', ...' if len(by_folded) > len(shown) else '.'}"


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("A number is needed here.")
    if isinstance(value, str) and not value.isdigit():  # YAML takes 1e5 for text
        with suppress(ValueError):
            return float(value)
    return value


def _text(value: Any) -> Any:
    if isinstance(value, bool | float):
        raise ValueError(f"YAML read this as {value!r}, not as text. Put it in quotes.")
    return str(value) if isinstance(value, int | date) else value


def _label(value: Any) -> Any:
    if not isinstance(value, str | int | float | date):
        raise ValueError("One value is needed here, written as in the data.")
    return str(value) if isinstance(value, date) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _share(value: Any) -> Any:
    """95 and "95%" mean 0.95."""
    value = _number(value.removesuffix("%") if isinstance(value, str) else value)
    with suppress(ValueError, TypeError):
        return float(value) / 100 if float(value) > 1 else value
    return value


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"This must be a date such as 2024-01-31, not {value!r}.") from None


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(name).name


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_number)]
Level = Annotated[float, Field(ge=0.5, lt=1), BeforeValidator(_share)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Day = Annotated[date, BeforeValidator(_day)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_number)]
Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
FilePath = Annotated[Text, AfterValidator(os.path.expanduser)]
Encoding = Annotated[Text, AfterValidator(_codec)]
Listed = BeforeValidator(_listed)
Columns = Annotated[tuple[Text, ...], Listed]
# Unquoted, 007 arrives as 7 and `no` as False. Such a value keeps its type, so that
# data.labels.find_label can look for the label that YAML would have read that way.
Label = Annotated[str | bool | int | float, BeforeValidator(_label)]
Labels = Annotated[tuple[Label, ...], Listed]
# Tags in brackets are left out of the keys that messages name.
LabelsOrByColumn = Annotated[
    Annotated[Labels, Tag("[list]")] | Annotated[dict[Text, Labels], Tag("[by column]")],
    Discriminator(lambda value: "[by column]" if isinstance(value, Mapping) else "[list]"),
]
