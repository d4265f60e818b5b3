"""The kinds of value that keys take, allowing for what YAML does to unquoted text."""

import codecs
import difflib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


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


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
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
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_number)]
Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
Encoding = Annotated[Text, AfterValidator(_codec)]
Listed = BeforeValidator(_listed)
Columns = Annotated[tuple[Text, ...], Listed]
# Unquoted, 007 arrives as 7 and `no` as False. Such a value keeps its type, so that
# tables.labels.find_label can look for the label that YAML would have read that way.
Label = Annotated[str | bool | int | float, BeforeValidator(_label)]
