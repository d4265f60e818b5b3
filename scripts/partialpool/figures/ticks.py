"""Round tick values with plain labels, as many as have room."""

import math

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator

from partialpool.figures.lettering import width
from partialpool.figures.scales import number, position
from partialpool.figures.style import SMALL

_OVERHANG = 0.15  # inches


def linear_ticks(low: float, high: float, bins: int, whole: bool = False) -> dict[float, str]:
    locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
    values = np.asarray(locator.tick_values(low, high))
    step = values[1] - values[0]
    decimals = -math.floor(math.log10(step) + 1e-3)
    inside = values[(values >= low - 1e-9 * step) & (values <= high + 1e-9 * step)]
    write = position if max(-low, high) < 10_000 else number
    return {float(value): write(value, decimals) for value in inside}


def _log_ticks(low: float, high: float, bins: int) -> dict[float, str]:
    if high < 6 * low:
        return linear_ticks(low, high, max(2, bins - 2))
    powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    stride = math.ceil((len(powers) - 2) / (bins + 1)) or 1
    for digits, exponents in (
        ((1, 2, 5), powers),
        ((1, 3), powers),
        ((1,), powers[powers % stride == 0]),
    ):
        values = np.outer(10.0**exponents, digits).ravel()
        values = values[(values >= low) & (values <= high)]
        if len(values) <= bins + 1:
            break
    return {float(v): number(v) if 1e-4 <= v < 1e7 else f"{v:.0e}" for v in values}


def settle_ticks(axis: Axis, inches: float, horizontal: bool, whole: bool) -> float:
    """Fix the ticks of an axis of this length, and return the width of the widest label."""
    if isinstance(axis.get_major_locator(), FixedLocator):
        return max((width(text.get_text(), SMALL) for text in axis.get_ticklabels()), default=0.0)
    low, high = sorted(axis.get_view_interval())
    for bins in range(int(np.clip(inches / (0.55 if horizontal else 0.4), 3, 8)), 0, -1):
        is_log = axis.get_scale() == "log"
        ticks = _log_ticks(low, high, bins) if is_log else linear_ticks(low, high, bins, whole)
        widest = max((width(text, SMALL) for text in ticks.values()), default=0.0)
        places = axis.get_transform().transform(np.array([low, high, *ticks]))
        gap = np.diff(places[2:]).min(initial=np.inf) / (places[1] - places[0]) * inches
        if not horizontal or gap > widest + 0.12:
            break
    if horizontal:  # a long label at either end would run off the page or into the next panel
        along = (places[2:] - places[0]) / (places[1] - places[0]) * inches
        room = np.minimum(along, inches - along) + _OVERHANG
        pairs = zip(ticks.items(), room, strict=True)
        ticks = {at: text for (at, text), free in pairs if width(text, SMALL) / 2 < free}
    axis.set_ticks(list(ticks), list(ticks.values()))
    axis.set_ticks([], minor=True)
    return widest
