"""Columns of text: groups, categories and arms."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import yaml

from partialpool.arrays import Bools, Ints
from partialpool.config.values import Label, nearest
from partialpool.data.table import canonical, folded, some, trimmed
from partialpool.errors import UserError


@dataclass(frozen=True)
class Labels:
    texts: Sequence[str]
    codes: NDArray[np.int32]  # by row; -1 where the cell is empty

    @property
    def missing(self) -> Bools:
        return self.codes < 0

    def in_use(self) -> list[str]:
        counts = np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]
        return [self.texts[code] for code in np.flatnonzero(counts).tolist()]

    def take(self, rows: Ints) -> Labels:
        return Labels(self.texts, self.codes[rows])


def parse_labels(cells: pa.ChunkedArray, missing: Collection[str] = ()) -> Labels:
    """Labels as first written. Stray spaces and the way accents are stored make no difference."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    spellings = encoded.dictionary
    if pa.types.is_floating(spellings.type):
        spellings = pa.array(
            [
                "" if value is None or value != value else repr(value).removesuffix(".0")
                for value in spellings.cast(pa.string()).cast(pa.float64()).to_pylist()
            ]
        )
    texts: list[str] = []
    numbers: dict[str, int] = {"": -1}
    recoded = []
    for spelling in spellings.cast(pa.string()).fill_null("").to_pylist():
        key = canonical(spelling)
        if key not in numbers:
            numbers[key] = -1 if key.casefold() in missing else len(texts)
            if numbers[key] >= 0:
                texts.append(trimmed(spelling))
        recoded.append(numbers[key])
    return Labels(texts, recode(encoded.indices.to_numpy(), np.array(recoded, dtype=np.int32)))


def recode(codes: NDArray[np.int32], new: NDArray[np.int32]) -> NDArray[np.int32]:
    """`new[codes]`. Usually no code changes, which spares a pass over the rows."""
    return codes if (new == np.arange(len(new))).all() else new[codes]


def by_first_appearance(keys: NDArray[np.integer]) -> tuple[Ints, NDArray[np.int32]]:
    """The distinct keys in order of appearance, and each row's position among them."""
    encoded = pc.dictionary_encode(pa.array(keys))
    return encoded.dictionary.to_numpy().astype(np.int64), encoded.indices.to_numpy()


def _as_yaml(text: str) -> object:
    try:
        return yaml.safe_load(text) if len(text) < 30 else text
    except yaml.YAMLError, ValueError:
        return text


def labels_matching(wanted: Label, texts: Sequence[str]) -> list[int]:
    """The positions of the labels that a config value may stand for.

    YAML turns an unquoted 007 into 7 and `no` into False, so a value that is not text stands for
    whichever label YAML would have read that way.
    """
    if isinstance(wanted, str):
        found = [at for at, text in enumerate(texts) if canonical(text) == canonical(wanted)]
        return found or [at for at, text in enumerate(texts) if folded(text) == folded(wanted)]
    candidates = (at for at, text in enumerate(texts) if _may_be(text, wanted))
    return [at for at in candidates if _as_yaml(texts[at]) == wanted]


def find_label(wanted: Label, texts: Sequence[str], key: str) -> int:
    """The position of the one label that a config value stands for."""
    found = labels_matching(wanted, texts)
    if len(found) > 1:
        choices = some([repr(texts[at]) for at in found])
        fault, cure = f"{key}: {wanted!r} could be any of", "Write it exactly, in quotes."
        raise UserError(f"{fault} {choices}. {cure}", f"{fault} several labels. {cure}")
    if not found:
        fault = f"{key}: {wanted!r} is not in the data."
        raise UserError(f"{fault} {nearest(str(wanted), texts)}", fault)
    return found[0]


def _may_be(text: str, wanted: Label) -> bool:
    """Spares parsing every one of 100,000 labels as YAML."""
    if isinstance(wanted, bool):
        return text.casefold() in ("yes", "no", "true", "false", "on", "off", "0", "1")
    try:
        return float(text) == wanted or text.startswith("0")  # 010 is octal
    except ValueError:
        return text[:1].isdigit()
