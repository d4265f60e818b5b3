"""Numbers as readers see them: in percent or as ratios, and rounded to what is known."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MISSING = "–"


class Interval(NamedTuple):
    """An estimate and its 95% interval: three numbers, or three arrays."""

    middle: Any
    low: Any
    high: Any

    def at(self, where: Any) -> "Interval":
        return Interval(*(part[where] for part in self))


def median_of(row: "pd.Series[Any]") -> Interval:
    return Interval(*(float(row[name]) for name in ("q50", "q2.5", "q97.5")))


def summary_of(rows: "pd.DataFrame | pd.Series[Any]") -> Interval:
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
    places = 2 - magnitude if decimals is None else decimals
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


@dataclass(frozen=True)
class Scale:
    factor: float = 1.0
    suffix: str = ""
    is_ratio: bool = False  # the tables hold its logarithm
    is_correlation: bool = False  # the tables hold Fisher's z

    def shown(self, values: Any) -> Any:
        if self.is_correlation:
            return np.tanh(values)
        return np.exp(np.clip(values, -300, 300)) if self.is_ratio else values * self.factor

    def of(self, interval: Interval) -> Interval:
        return Interval(*map(self.shown, interval))

    @property
    def of_differences(self) -> "Scale":
        if self.is_correlation:
            return Scale(suffix=" in Fisher's z")
        return Scale(self.factor, self.suffix and " percentage points", self.is_ratio)

    def decimals(self, interval: Interval) -> int:
        """One fewer than its width calls for, if that still leaves three significant digits."""
        middle, low, high = self.of(interval)
        decimals = decimals_for(high - low)
        return decimals - (decimals > _decimals_of(middle, 3))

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
        return number(shown, decimals)

    def text(self, value: float, decimals: int | None = None) -> str:
        return MISSING if math.isnan(value) else self.bare(value, decimals) + self.suffix

    def span(self, interval: Interval, decimals: int | None = None) -> str:
        if math.isnan(interval.low):
            return MISSING
        decimals = self.decimals(interval) if decimals is None else decimals
        write = self.text if self.suffix == "%" else self.bare
        return f"{write(interval.low, decimals)} to {write(interval.high, decimals)}"

    def estimate(self, interval: Interval, lead: str = "", decimals: int | None = None) -> str:
        """Such as `14.4% (11.8% to 17.4%)`, with `lead` opening the bracket."""
        decimals = self.decimals(interval) if decimals is None else decimals
        return f"{self.text(interval.middle, decimals)} ({lead}{self.span(interval, decimals)})"


PLAIN, PERCENT, RATIO = Scale(), Scale(100, "%"), Scale(is_ratio=True)
CORRELATION = Scale(is_correlation=True)
