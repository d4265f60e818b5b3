"""Columns of numbers, with whichever decimal and thousands marks the file uses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partialpool.arrays import Bools, Floats, Ints
from partialpool.config.analysis import Reading
from partialpool.data.table import SPACES, Table, folded
from partialpool.errors import UserError

_MISSING = ("na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
_NO_NUMBER = (".", "-", "–", "—")  # not missing among categories, where - may face +
_OTHER = {".": ",", ",": "."}
_BAND = r"^([<>≤≥]=? ?\d+|\d+ ?(\+|[-–] ?\d+))$"
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|Rs\.?|kr\.?"
# A lone letter straight after a number more often names a class or stage: 4A, 2b.
_UNIT = rf" ?({_CURRENCY}|[%‰°].?)| [\pL][\pL\d/.²³]{{0,11}}|[\pL][\pL/²³]{{1,7}}|[ghkmsKLM]"
_AMOUNT = rf"^[-+−]?(({_CURRENCY}) ?)?[-−]?\d([\d.,' ]*\d)?({_UNIT})?$"
_EITHER = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 and 1,234


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN where a cell is missing, and infinite where it is not understood
    source: pa.ChunkedArray | None = None  # the cells, kept only to quote those not understood
    cure: str = ""

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values)

    def take(self, rows: Ints) -> Numbers:
        return Numbers(self.values[rows], self.source, self.cure)


def missing_words(reading: Reading, name: str, among_numbers: bool = True) -> set[str]:
    usual = _MISSING + _NO_NUMBER if among_numbers else _MISSING
    words = usual if reading.missing_values is None else reading.missing_values
    if isinstance(words, dict):
        own = (listed for column, listed in words.items() if folded(column) == folded(name))
        words = (*usual, *next(own, ()))
    return {"", *(str(word).casefold() for word in words)}


def _pattern(decimal: str, thousands: str | None = None) -> str:
    whole = r"\d+"
    if marks := f"{_OTHER[decimal]} '’\u00a0\u2009\u202f" if thousands is None else thousands:
        marks = {" ": " \u00a0\u2009\u202f", "'": "'’"}.get(marks, marks)
        whole += rf"|[1-9]\d{{0,2}}(([{marks}]\d{{3}})+|([{marks}]\d\d)+[{marks}]\d{{3}})"
    point = re.escape(decimal)
    return rf"^[-+−]?(({whole})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$"


def _trim(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells.fill_null(""), SPACES + '"')


def _count(cells: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(cells, pattern).true_count)


def _is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def first_filled(cells: pa.ChunkedArray, missing: Collection[str]) -> pa.Array:
    """A sample of a text column: its first cells that hold anything."""
    for start in range(0, len(cells), 10_000):
        block = _trim(cells[start : start + 10_000].combine_chunks())
        filled = block.filter(pc.invert(pc.is_in(pc.utf8_lower(block), pa.array(list(missing)))))
        if len(filled):
            return filled
    return pa.array([], pa.string())


def _units(cells: pa.Array) -> list[str]:
    """The unit or currency of each cell that is an amount, such as 72 kg, $12 or 5%."""
    amounts = cells.filter(pc.match_substring_regex(cells, _AMOUNT))
    units = pc.replace_substring_regex(amounts, r"[-+−\d.,' ]", "").to_pylist()
    return [unit for unit in units if unit not in ("", "st", "nd", "rd", "th")]


def looks_numeric(cells: pa.ChunkedArray, missing: Collection[str]) -> bool:
    """Whether at least half of the first cells that hold anything are numbers or amounts."""
    if not _is_text(cells):
        return True
    filled = first_filled(cells, missing)
    numbers = _count(filled, f"{_pattern('.')}|{_pattern(',')}")
    # Amounts share their unit, while the words of "1 low" and "2 high" go with one number each.
    units = _units(filled.unique())
    amounts = len(_units(filled)) if len(set(units)) < len(units) else 0
    return 2 * (numbers + amounts) >= len(filled)


def looks_banded(cells: pa.ChunkedArray) -> bool:
    """Whether a few values recur, and some are bands: 0, 1, 2, 3+."""
    if not _is_text(cells):
        return False
    first = cells[:10_000]
    values = _trim(first.unique())
    return len(values) <= min(12, len(first) / 3) and _count(values, _BAND) > 0


def _marked(table: Table, name: str) -> Iterator[pa.Array]:
    """The column's text cells that hold a point or a comma, a block at a time."""
    cells = table.cells[name]
    if name in table.stored:
        cells = cells.filter(np.isnan(table.stored[name]))
    for chunk in cells.chunks if _is_text(cells) else ():
        has_mark = pc.or_(pc.match_substring(chunk, "."), pc.match_substring(chunk, ","))
        if has_mark.true_count:
            yield _trim(chunk.filter(has_mark))


def _evident_mark(table: Table, name: str) -> str | None:
    """The decimal mark, if some cell can be read in only one way; "" if no cell has any mark."""
    mark: str | None = ""
    for cells in _marked(table, name):
        points, commas = (_count(cells, _pattern(decimal)) for decimal in ".,")
        either = _count(cells, _EITHER)
        if max(points, commas) > either and points != commas:
            return "." if points > commas else ","
        if points or commas:
            mark = None
    return mark


def _settle(table: Table, name: str, is_count: bool, elsewhere: set[str]) -> str:
    """The decimal mark of a column in which every mark is like that of 1,234."""
    cells = _trim(table.cells[name].combine_chunks())
    either = pc.match_substring_regex(cells, r"^[-+−]?\d+[.,]\d+$")
    if name in table.stored:
        either = pc.and_(either, pa.array(np.isnan(table.stored[name])))
    row = max(0, pc.index(either, True).as_py())
    cell = cells[row].as_py()
    mark = "," if "," in cell else "."
    beside_plain = _count(cells, r"^\d+$") > 0
    if len(elsewhere) == 1:
        return elsewhere.pop()
    if mark == "." and table.delimiter == ",":
        if not (is_count and beside_plain):
            return "."
    elif is_count and (beside_plain or _count(cells, r"[.,]000$") < either.true_count):
        return _OTHER[mark]
    where = f"{table.place.of(row, name)}: the {mark!r}"
    fault = (
        "could mark decimals or thousands. "
        f'Say which, with `decimal: "{mark}"` or `thousands: "{mark}"`.'
    )
    raise UserError(f"{where} in {cell!r} {fault}", f"{where} {fault}")


def decimal_marks(
    table: Table, names: Collection[str], counts: Collection[str], reading: Reading
) -> dict[str, str]:
    """Each column's decimal mark: as configured, or as its own cells or its neighbours' prove."""
    if given := reading.decimal or _OTHER.get(reading.thousands or ""):
        return dict.fromkeys(names, given)
    evident = {name: _evident_mark(table, name) for name in names}
    return {
        name: _settle(table, name, name in counts, set(filter(None, evident.values())))
        if mark is None
        else mark or "."
        for name, mark in evident.items()
    }


def _plain(cells: pa.Array) -> Floats | None:
    """The quick way, for cells that all hold numbers as programs write them."""
    try:
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _convert(cells: pa.Array, name: str, decimal: str, reading: Reading) -> Floats:
    quick = decimal == "." or not pa.types.is_string(cells.type)
    if quick and (values := _plain(cells)) is not None:
        return values
    cells = _trim(cells)
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(list(missing_words(reading, name))))
    if quick and (values := _plain(pc.if_else(missing, "nan", cells))) is not None:
        return values
    valid = pc.match_substring_regex(cells, _pattern(decimal, reading.thousands))
    plain = pc.replace_substring_regex(cells, rf"[^-−\deE{decimal}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, "−", "-"), ",", ".")
    plain = pc.if_else(missing, "nan", pc.if_else(valid, plain, "inf"))
    return np.asarray(plain.cast(pa.float64()).to_numpy())


def parse_numbers(table: Table, name: str, decimal: str, reading: Reading) -> Numbers:
    cells = table.cells[name]
    values, start = np.empty(len(cells)), 0
    for chunk in cells.chunks:
        values[start : start + len(chunk)] = _convert(chunk, name, decimal, reading)
        start += len(chunk)
    if (stored := table.stored.get(name)) is not None:
        values = np.where(np.isnan(stored), values, stored)
    for word in missing_words(reading, name):
        if re.match(r"-?\d+(\.\d*)?$", word):  # a code such as -999
            single = cells.type == pa.float32()
            values[values == (np.float32(word) if single else float(word))] = np.nan
    cure = (
        f"is not a finite number (decimals are marked with {decimal!r} here). "
        "Correct it, empty the cell, or list it in `missing_values`."
    )
    unread = np.isinf(values)
    if unread.any() and _is_text(cells) and _units(_trim(cells.take([unread.argmax()]).chunk(0))):
        cure = "is an amount with a unit or currency. Keep only the numbers, all in one unit."
    if reading.formula and name in reading.parsed_formula.in_arithmetic:
        cure += " The formula computes with this column, so it cannot hold categories."
    elif name in reading.covariates:
        cure += " If the column holds categories, list it in `categorical`."
    return Numbers(values, cells if unread.any() else None, cure)
