"""Dates, times of day and durations, as numbers in one unit."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from partialpool.arrays import Floats
from partialpool.config.analysis import Reading
from partialpool.data.numbers import Numbers, first_filled, missing_words
from partialpool.data.table import SPACES, Table
from partialpool.errors import UserError

Kind = Literal["date", "time"]

_DAY = 86_400.0
_SECONDS = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": _DAY,
    "weeks": 7 * _DAY,
    "months": 365.25 / 12 * _DAY,
    "years": 365.25 * _DAY,
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_AT = r"((?:,? |t)\d\d?:\d\d.*)?$"  # a time of day may follow a date
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]\d\d?" + _AT
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)" + _AT
_IN_WORDS = (
    rf"^{_WEEKDAY}(\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH}[- ]?|{_MONTH} \d\d?(?:st|nd|rd|th)?,? )"
    rf"(\d{{4}}|\d\d){_AT}"
)
_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS}"
_WHOLE_MONTH = rf"^(\d{{4}}-(0[1-9]|1[0-2])|{_MONTH}[- ]\d{{4}})$"
_CLOCK = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)? ?(?P<half>[ap]m)?$"
)
_ISO_DURATION = r"^pt(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)s$"
_OR_CATEGORIES = "If it is a covariate that holds categories, list it in `categorical`."
_ORDERS = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}


def kind_of(table: Table, name: str, reading: Reading, months_too: bool = False) -> Kind | None:
    """What most of the column's first cells are. Whole months may as well be categories."""
    if not pa.types.is_string(table.cells[name].type):
        return None
    cells = pc.utf8_lower(first_filled(table.cells[name], missing_words(reading, name)))
    dates = _DATE
    if months_too and not all(map(_spans_two_years, cells.to_pylist())):
        dates += f"|{_WHOLE_MONTH}"
    kinds: dict[Kind, str] = {"date": dates, "time": f"{_CLOCK}|{_ISO_DURATION}"}
    for kind, pattern in kinds.items():
        if 2 * pc.match_substring_regex(cells, pattern).true_count > len(cells):
            return kind
    return None


def _spans_two_years(cell: str) -> bool:
    """2010-11 may be a school year."""
    match = re.fullmatch(r"\d\d(\d\d)-(\d\d)", cell)
    return match is not None and int(match[2]) == (int(match[1]) + 1) % 100


def parse_times(table: Table, name: str, kind: Kind, reading: Reading) -> Numbers:
    cells = table.cells[name]
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    texts = pc.utf8_lower(pc.utf8_trim(encoded.dictionary.fill_null(""), SPACES + '"'))
    where = f"{table.place.file}, column {name!r}"
    if kind == "date":
        origin = np.datetime64(reading.time_origin, "s").astype(np.int64)
        seconds = _dates(texts, reading, where) - origin
        example = "2024-01-31"
    else:
        seconds, example = _spans(texts, reading, where), "13:45:00"
    values = np.where(np.isnan(seconds), np.inf, seconds / _SECONDS[_unit(kind, reading)])
    missing = pc.is_in(texts, pa.array(list(missing_words(reading, name))))
    values[missing.to_numpy(zero_copy_only=False)] = np.nan
    cure = (
        f"is not a {kind} like the others. Write it as in {example}, empty the cell, or list it "
        "in `missing_values`."
    )
    source = cells if np.isinf(values).any() else None
    return Numbers(values[encoded.indices.to_numpy()], source, cure)


def _unit(kind: Kind, reading: Reading) -> str:
    return reading.time_unit or ("days" if kind == "date" else "hours")


def describe(name: str, kind: Kind, reading: Reading) -> str:
    since = f" since {reading.time_origin}" if kind == "date" else ""
    return f"{name} holds {kind}s, which are counted in {_unit(kind, reading)}{since}."


def kind_noted(name: str, reading: Reading, notes: Sequence[str]) -> Kind | None:
    """What the column held in data that were read with these notes."""
    kinds: tuple[Kind, ...] = ("date", "time")
    return next((kind for kind in kinds if describe(name, kind, reading) in notes), None)


def _where_matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)


def _instants(texts: pa.Array) -> Floats:
    """Seconds since 1970, or NaN. A time with no zone is taken as UTC."""
    cells = pc.utf8_upper(texts).to_pandas()
    times = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")
    return np.asarray((times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), float)


def _dates(texts: pa.Array, reading: Reading, where: str) -> Floats:
    clear = _where_matching(texts, f"{_YEAR_FIRST}|{_IN_WORDS}|{_WHOLE_MONTH}")
    if pc.match_substring_regex(clear, _IN_WORDS).true_count:
        clear = pc.replace_substring_regex(clear, _IN_WORDS, r"\1<\2>\3")
    seconds = _in_year_order(clear, where)
    unclear = _where_matching(texts, _YEAR_LAST)
    if unclear.null_count == len(unclear):
        return seconds
    readings = {
        order: pc.replace_substring_regex(
            pc.replace_substring_regex(unclear, _YEAR_LAST, rewrite), r"^(\d+)-", r"<\1>-"
        )
        for order, rewrite in _ORDERS.items()
        if reading.date_order in (None, order)
    }
    found = {order: _in_year_order(cells, None) for order, cells in readings.items()}
    valid = {order: int(np.isfinite(values).sum()) for order, values in found.items()}
    best = [order for order in found if valid[order] == max(valid.values())]
    if any(not np.array_equal(found[best[0]], found[order], equal_nan=True) for order in best):
        fault = (
            "can be read in more than one order of day, month and year. Say which, with "
            f"{' or '.join(f'`date_order: {order}`' for order in best)}. "
            f"{_OR_CATEGORIES}"
        )
        example = unclear.drop_null()[0].as_py()
        raise UserError(
            f"{where}: its dates, such as {example!r}, {fault}", f"{where}: its dates {fault}"
        )
    return np.where(np.isnan(seconds), _in_year_order(readings[best[0]], where), seconds)


def _in_year_order(texts: pa.Array, where: str | None) -> Floats:
    """Dates whose order is settled. A year that may lack its century comes in <brackets>."""
    if where and pc.match_substring_regex(texts, r"<[4-6]\d>").true_count:
        raise UserError(f"{where}: the century of some dates is unclear. Write years in full.")
    for short, full in ((r"<([0-3]\d)>", r"20\1"), (r"<(\d\d)>", r"19\1"), (r"<(\d{4})>", r"\1")):
        texts = pc.replace_substring_regex(texts, short, full)
    # Left to itself, the parser would read 2024-13-01 as the 13th of January.
    no_month = pc.match_substring_regex(texts, r"^\d{4}[-/.](1[3-9]|[2-9]\d)|<")
    no_day = pc.match_substring_regex(texts, r"^\d+-\d+-\d{3}")
    return _instants(pc.if_else(pc.or_(no_month, no_day), None, texts))


def _spans(texts: pa.Array, reading: Reading, where: str) -> Floats:
    """Seconds since midnight, or the seconds of a duration."""
    cells = texts.to_pandas()
    clock = cells.str.extract(_CLOCK)
    days, first, second, third, fraction = (
        clock[part].astype(float).to_numpy()
        for part in ("days", "first", "second", "third", "fraction")
    )
    half = clock["half"].notna().to_numpy()
    first = np.where(half & (first <= 12), first % 12 + 12 * (clock["half"] == "pm"), first)
    two_parts = np.isfinite(second) & np.isnan(third) & ~half
    in_minutes = reading.clock == "m:ss"
    if reading.clock is None and two_parts.any():
        in_minutes = bool(np.isfinite(fraction[two_parts]).any())
        of_the_day = cells[two_parts].str.fullmatch(r"([01]\d|2[0-4]):\d\d").all()
        if not (in_minutes or of_the_day):
            raise UserError(
                f"{where}: a time with one colon could be hours and minutes, or minutes and "
                'seconds. Say which, with `clock: "h:mm"` or `clock: "m:ss"`. ' + _OR_CATEGORIES
            )
    minutes = 60 * first + second
    seconds = np.where(two_parts & in_minutes, minutes, 60 * minutes + np.nan_to_num(third))
    seconds += np.nan_to_num(fraction) + _DAY * np.nan_to_num(days)
    typed = cells.str.extract(_ISO_DURATION)[0].astype(float).to_numpy()
    return np.asarray(np.where(np.isnan(seconds), typed, seconds))
