"""Groups' own results against the limits that chance allows."""

from collections.abc import Iterator

import numpy as np

from partialpool.figures import marks
from partialpool.figures.sheet import Chart, Sheet
from partialpool.figures.style import GREY, GUIDE, MARKED, OVERALL, POOLED, crowded, restyled
from partialpool.figures.view import FitView
from partialpool.figures.words import capital

_LIMITS = ((0.95, GUIDE), (0.998, restyled(GUIDE, ls="-", color=GREY)))


def funnel(view: FitView) -> Iterator[Chart]:
    funnels = view.fit.pooling.funnels if view.fit.pooling else ()
    funnels = tuple(f for f in funnels if np.isfinite(f.estimate * f.precision).any())
    if not funnels:
        return
    sheet, counts = Sheet(len(funnels), height=3.2 if len(funnels) == 1 else 2.7), []
    for axes, found in zip(sheet.axes, funnels, strict=True):
        quantity = next(q for q in view.quantities if q.term.name == found.parameter)
        usable = np.isfinite(found.estimate * found.precision) & (found.precision > 0)
        units, x, y = view.groups.units[usable], found.precision[usable], found.estimate[usable]
        if x.max() > 50 * x.min():
            axes.set_xscale("log")
            grid = np.geomspace(x.min() / 1.3, x.max() * 1.3, 150)
        else:
            grid = np.linspace(min(x.min() * 0.6, x.max() * 0.3), x.max() * 1.12, 150)
        for coverage, style in _LIMITS:
            low, high = (quantity.scale.shown(side) for side in found.limits(grid, coverage))
            label = f"{100 * coverage:g}% limits"
            axes.plot(np.r_[grid, np.nan, grid], np.r_[low, np.nan, high], label=label, **style)
        axes.axhline(quantity.scale.shown(found.centre), label="Common value", **OVERALL)
        low, high = found.limits(x, _LIMITS[-1][0])
        excess = np.maximum(y - high, low - y) / (high - low)
        out, shown = excess > 0, quantity.scale.shown(y)
        axes.plot(x[~out], shown[~out], **crowded(POOLED | {"alpha": 0.75}, len(x)))
        if out.any():
            axes.plot(x[out], shown[out], label="Outside both", **crowded(MARKED, int(out.sum())))
        named = np.argsort(-excess)[: len(x) if len(x) <= 8 else out.sum()]
        marks.name_points(sheet, view, axes, units[named], x[named], shown[named])
        widest = [np.median(low), np.median(high)]
        limits = marks.frame([y, *widest], [low, high], 0.15)
        label = quantity.axis_label if len(funnels) == 1 else capital(quantity.short)
        marks.value_axis(axes, "y", quantity.scale, label, limits)
        precision = view.analysis.trials if found.precision_label == "trials" else None
        axes.set(xlim=grid[[0, -1]], xlabel=precision or capital(found.precision_label))
        of = f" in {quantity.short}" * (len(funnels) > 1)
        counts.append(f"{out.sum():,} of {len(x):,}{of}")
    adjusted = ", after adjustment" * funnels[0].adjusted
    caption = (
        f"Each {view.groups.noun.one}'s own result{adjusted}, with no pooling. If all were truly "
        "alike, 1 in 20 would fall outside the inner limits and 1 in 500 outside the outer ones. "
        f"Outside the outer limits here: {'; '.join(counts)}."
    )
    if len(set(zip(x, y, strict=True))) < len(x):
        caption += " Equal results share a point."
    yield Chart("funnel", "groups", "Funnel plot", caption, sheet)
