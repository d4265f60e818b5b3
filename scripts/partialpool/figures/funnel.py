"""Groups' own results against the limits that chance allows."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Bools, Ints
from partialpool.figures import marks
from partialpool.figures.sheet import Chart, Sheet
from partialpool.figures.style import GREY, GUIDE, INK, MARKED, OVERALL, POOLED, crowded, restyled
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, listed, quoted

_LIMITS = ((0.95, GUIDE), (0.998, restyled(GUIDE, ls="-", color=GREY)))


_RING = restyled(POOLED, ms=8, mfc="none", mew=0.8, color=INK)


def _against_the_list(view: FitView, units: Ints, outside: Bools, marked: Bools) -> str:
    """Why the limits and the groups that stand out need not pick the same ones."""
    noun = view.groups.noun

    def named(chosen: Bools) -> str:
        return listed([quoted(view.labels[unit]) for unit in units[chosen]], 3)

    text = ""
    if (only_outside := outside & ~marked).any():
        text += (
            f" {capital(noun.are(int(only_outside.sum())))} outside the outer limits without "
            f"standing out (ringed): {named(only_outside)}. The limits take the common value as "
            "known and each result at face value, while pooling allows for luck and for doubt "
            "about the overall value."
        )
    if (only_marked := marked & ~outside).any():
        text += (
            f" {capital(noun.are(int(only_marked.sum())))} marked though inside the outer limits: "
            f"{named(only_marked)}. The limits lie around the common value, which large "
            f"{noun.many} dominate, and ask for 99.9% on one side. Standing out is from the "
            "overall value, and asks for 97.5%."
        )
    return text


def funnel(view: FitView) -> Iterator[Chart]:
    funnels = view.fit.pooling.funnels if view.fit.pooling else ()
    funnels = tuple(f for f in funnels if np.isfinite(f.estimate * f.precision).any())
    if not funnels:
        return
    sheet, differences = Sheet(len(funnels), height=3.2 if len(funnels) == 1 else 2.7), ""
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
        marked = view.standing_out(quantity)[units] != 0
        axes.plot(x[~marked], shown[~marked], **crowded(POOLED | {"alpha": 0.75}, len(x)))
        for chosen, label, style in (
            (marked, marks.STANDS_OUT, MARKED),
            (out & ~marked, "Outside, but does not stand out", _RING),
        ):
            if chosen.any():
                axes.plot(
                    x[chosen], shown[chosen], label=label, **crowded(style, int(chosen.sum()))
                )
        named = np.lexsort((-excess, ~marked))[: len(x) if len(x) <= 8 else (out | marked).sum()]
        marks.name_points(sheet, view, axes, units[named], x[named], shown[named])
        widest = [np.median(low), np.median(high)]
        limits = marks.frame([y, *widest], [low, high], 0.15)
        label = quantity.axis_label if len(funnels) == 1 else quantity.label_among(2)
        marks.value_axis(axes, "y", quantity.scale, label, limits)
        precision = view.analysis.trials if found.precision_label == "trials" else None
        axes.set(xlim=grid[[0, -1]], xlabel=capital(found.precision_label))
        if precision:
            axes.set_xlabel(view.titled(precision))
        if quantity is view.headline:
            differences = _against_the_list(view, units, out, marked)
    advice = ": those are the ones to act on" if view.analysis.better else ""
    if view.baseline is not None:
        advice = ". That is against the overall value, and says nothing of the baseline"
    adjusted = ", after adjustment" * funnels[0].adjusted
    caption = (
        f"Each {view.groups.noun.one}'s own result{adjusted}, with no pooling. If all were truly "
        "alike, 1 in 20 would fall outside the inner limits and 1 in 500 outside the outer ones. "
        f"Diamonds mark the {view.groups.noun.many} that stand out, as in the table and the other "
        f"figures{advice}.{differences}"
    )
    if len(set(zip(x, y, strict=True))) < len(x):
        caption += " Equal results share a point."
    yield Chart("funnel", "groups", "Funnel plot", caption, sheet)
