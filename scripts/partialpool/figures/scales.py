"""Numbers as readers see them: in percent or as ratios, and rounded to what is known."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

MISSING = "–"


class Interval(NamedTuple):
    """An estimate and its 95% interval: three numbers, or three arrays."""

    middle: Any
    low: Any
    high: Any

    def at(self, where: Any) -> Interval:
        return Interval(*(part[where] for part in self))


def median_of(row: pd.Series[Any]) -> Interval:
    return Interval(*(float(row[name]) for name in ("q50", "q2.5", "q97.5")))


def summary_of(rows: pd.DataFrame | pd.Series[Any]) -> Interval:
    """The mean or, where it does not exist or a long tail drags it away, the median."""
    mean, median, low, high = (
        np.asarray(rows[name], dtype=np.float64) for name in ("mean", "q50", "q2.5", "q97.5")
    )
    astray = np.isnan(mean) | ((mean > high) & (median > low)) | ((mean < low) & (median < high))
    return Interval(np.where(astray, median, mean)[()], low[()], high[()])


def decimals_for(width: float) -> int:
    """Those that give two digits of a third of an interval's width."""
    return 1 - math.floor(math.log10(width / 3)) if 1e-300 < width < math.inf else 2


def _decimals_of(value: float, digits: int) -> int:
    """Those that give it this many significant digits."""
    return digits - 1 - (math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else 0)


def number(value: float, decimals: int | None = None) -> str:
    """To three significant digits, unless `decimals` is given, which may be negative."""
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    magnitude = -_decimals_of(value, 1)
    places = 2 - magnitude if decimals is None else int(decimals)
    rounded = round(float(value), places) + 0.0  # the sum turns −0 into 0
    if rounded == 0 and not 0 <= places <= 7:
        return "0"
    if magnitude >= 12 or (magnitude < -4 and places > 7):
        text = f"{value:.{min(max(places + magnitude, 0), 15)}e}"
    else:
        text = f"{rounded:,.{max(places, 0)}f}"
        if decimals is None and "." in text:
            text = text.rstrip("0").rstrip(".")
    return text.replace("-", "−")


def position(value: float, decimals: int) -> str:
    """A place on an axis, which may be a year and so has no comma in four digits."""
    text = number(value, decimals)
    return text.replace(",", "") if abs(value) < 10_000 else text


def amount(value: float) -> str:
    """A count in full, or an exposure to a few digits."""
    return number(value, 0 if value % 1 == 0 or abs(value) >= 100 else None)


def chance(probability: float) -> str:
    """Never 0% or 100%, which no finite number of draws can show."""
    if math.isnan(probability):
        return MISSING
    if not 0.001 <= probability <= 0.999:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return f"{probability:.0%}" if 0.05 <= probability <= 0.95 else f"{probability:.1%}"


def two_digits(value: float) -> str:
    return number(value, _decimals_of(value, 2) if value else 0)


def p_value(value: float, floor: float = 0.001) -> str:
    return f"<{number(floor, _decimals_of(floor, 1))}" if value < floor else two_digits(value)


def stated_p(value: float) -> str:
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def _exp(values: Any) -> Any:
    return np.exp(np.clip(values, -300, 300))


# From what the tables hold to what a reader knows, by what the tables hold.
_UNDONE = {"log ratio": _exp, "log": _exp, "logit": expit, "Fisher's z": np.tanh}


@dataclass(frozen=True)
class Scale:
    """The one formatter: from a number in the tables to the same in the reader's unit."""

    factor: float = 1.0
    suffix: str = ""
    held_as: str = ""  # a key of _UNDONE, if the tables hold a transformation
    per: str = ""  # such as " per 1,000", which the quantity's full name says already
    prefix: str = ""
    is_spread: bool = False
    is_signed: bool = False  # a gain is written with its +

    @property
    def is_ratio(self) -> bool:
        return self.held_as == "log ratio"

    def shown(self, values: Any) -> Any:
        return (_UNDONE[self.held_as](values) if self.held_as else values) * self.factor

    def of(self, interval: Interval) -> Interval:
        return Interval(*map(self.shown, interval))

    @property
    def spelled(self) -> Scale:
        """For a number that stands apart from its quantity's full name."""
        return replace(self, suffix=self.suffix + self.per, per="")

    @property
    def unit(self) -> str:
        """For a heading or an axis, over bare numbers."""
        words = self.prefix.removesuffix(" of ") + self.suffix + self.per
        return words.strip().removeprefix("in ").removeprefix("a ")

    def headed(self, words: str) -> str:
        return f"{words} ({self.unit})" if self.unit else words

    @property
    def of_differences(self) -> Scale:
        if self.held_as == "Fisher's z":
            return Scale(suffix=" in Fisher's z")
        if self.is_ratio:
            return RATIO
        return Scale(self.factor, " percentage points" if self.suffix == "%" else self.per)

    @property
    def of_spreads(self) -> Scale:
        """Of distances with no direction: sds, widths and losses."""
        return replace(self.of_differences, prefix="a factor of " * self.is_ratio, is_spread=True)

    def decimals(self, interval: Interval) -> int:
        """One fewer than its width calls for, if that still leaves three significant digits."""
        if self.is_spread and not self.is_ratio:  # a far upper limit must not round it away
            interval = interval._replace(
                high=min(interval.high, interval.low + 3 * interval.middle)
            )
        middle, low, high = self.of(interval)
        decimals = decimals_for(high - low)
        decimals -= decimals > _decimals_of(middle, 3)
        if self.is_spread and self.is_ratio:  # its digits come after the 1
            return max(decimals, 1 + (interval.middle < 0.3))
        return max(decimals, 0) if self.is_signed else decimals  # a lift's upper tail can be long

    def common_decimals(self, found: Interval) -> list[int]:
        """For each row of a column: those of a middling row, or more if its interval needs them."""
        widths = self.shown(found.high) - self.shown(found.low)
        known = np.flatnonzero(np.isfinite(widths))
        if not len(known):
            return [0] * len(widths)
        usual = self.decimals(found.at(known[widths[known].argsort()[len(known) // 2]]))
        return [max(usual, decimals_for(width) - 1) if width > 0 else usual for width in widths]

    def bare(self, value: float, decimals: int | None = None) -> str:
        shown = float(self.shown(value))
        if self.is_ratio and decimals is not None and shown > 0:
            decimals = max(decimals, _decimals_of(shown, 2))
        text = number(shown, decimals)
        return f"+{text}" if self.is_signed and shown > 0 and text.strip("0.") else text

    def rough(self, value: float) -> str:
        """A distance to two digits, bare. A factor's digits come after the 1."""
        excess = float(self.shown(value)) - self.is_ratio
        decimals = _decimals_of(excess, 2) if excess else 0
        return self.bare(value, min(decimals, 3) if self.is_ratio else decimals)

    def text(self, value: float, decimals: int | None = None) -> str:
        return MISSING if math.isnan(value) else self.with_unit(self.bare(value, decimals))

    def with_unit(self, bare: str) -> str:
        return self.prefix + bare + self.suffix

    def span(self, interval: Interval, decimals: int | None = None) -> str:
        if math.isnan(interval.low):
            return MISSING
        decimals = self.decimals(interval) if decimals is None else decimals
        write = self.text if self.suffix == "%" else self.bare
        return f"{write(interval.low, decimals)} to {write(interval.high, decimals)}"

    def range(self, interval: Interval, decimals: int | None = None) -> str:
        """A span that has no estimate beside it to give the unit."""
        span = self.span(interval, decimals)
        return span if self.suffix == "%" else self.with_unit(span)

    def estimate(self, interval: Interval, lead: str = "", decimals: int | None = None) -> str:
        """Such as `14.4% (11.8% to 17.4%)`, with `lead` opening the bracket."""
        decimals = self.decimals(interval) if decimals is None else decimals
        return f"{self.text(interval.middle, decimals)} ({lead}{self.span(interval, decimals)})"


PLAIN, PERCENT, RATIO = Scale(), Scale(100, "%"), Scale(held_as="log ratio")
CORRELATION, LIFT = Scale(held_as="Fisher's z"), Scale(100, "%", is_signed=True)
