"""Whether the model suits the data: predictive checks, groups left out, and trends."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from partialpool.figures import marks
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import FLAGGED, GREY, GUIDE, INK, POOLED, SKY, crowded, restyled
from partialpool.figures.view import FitView
from partialpool.figures.words import capital

_FARTHEST = 8.0  # sds; anything beyond is drawn there


def predictive_checks(view: FitView) -> Iterator[Chart]:
    findings = view.fit.findings
    if findings is None or not len(findings.checks):
        return
    checks, replicated = findings.checks, findings.replicated
    centre, sd = np.median(replicated, axis=1), replicated.std(axis=1)
    sd = np.where(sd > 0, sd, 1.0)
    least, low, high, most = (np.quantile(replicated, [0, 0.025, 0.975, 1], axis=1) - centre) / sd
    observed = ((checks["observed"].to_numpy() - centre) / sd).clip(-_FARTHEST, _FARTHEST)
    words = checks["statistic"].str.replace("_", " ") + ", " + checks["scope"]
    words = words.str.replace("groups", view.groups.noun.many)
    sheet, rows = marks.row_sheet([Name(capital(text)) for text in words]), np.arange(len(checks))
    axes, flagged = sheet.axes[0], checks["flagged"].to_numpy()
    least, most = least.clip(-_FARTHEST), most.clip(max=_FARTHEST)
    marks.segments(axes, least, rows, most, rows, color=SKY, lw=1, label="All simulations")
    marks.segments(axes, low, rows, high, rows, color=SKY, lw=6, label="95% of them")
    axes.plot(observed[~flagged], rows[~flagged], label="The data", **restyled(POOLED, color=INK))
    if flagged.any():
        axes.plot(observed[flagged], rows[flagged], label="Flagged", **FLAGGED)
    axes.set_xlabel("Distance from the simulations' median (sds)")
    caption = (
        f"{replicated.shape[1]:,} data sets were simulated from the fitted model. A feature of the "
        "real data is flagged when it lies beyond all or nearly all of them. "
        "Anything past 8 sds is drawn at 8."
    )
    yield Chart("predictive_checks", "fit", "Does the model reproduce the data?", caption, sheet)


def held_out(view: FitView) -> Iterator[Chart]:
    if view.fit.pooling is None:
        return
    found, noun = view.fit.pooling.held_out, view.groups.noun
    table = found.groups.assign(place=np.arange(len(found.groups)) + 1).dropna(subset="p_below")
    if not len(table):
        return
    table = table.sort_values("p_value", kind="stable")
    side = np.where(table["p_below"] > 0.5, 1, -1)
    surprise = side * np.minimum(-ndtri(table["p_value"].to_numpy() / 2), _FARTHEST)
    place, out = table["place"].to_numpy(), table["outlying"].to_numpy(bool)
    sheet, limit = Sheet(height=2.3), -ndtri(found.threshold / 2)
    axes = sheet.axes[0]
    axes.axhline(0, color=GREY, lw=0.7)
    axes.axhline(limit, label="Limit for an outlier", **GUIDE)
    axes.axhline(-limit, **GUIDE)
    axes.plot(place[~out], surprise[~out], **crowded(POOLED, len(place)))
    if out.any():
        axes.plot(place[out], surprise[out], label="Outlying", **crowded(FLAGGED, int(out.sum())))
    marks.name_points(sheet, view, axes, table["unit"].to_numpy()[out], place[out], surprise[out])
    reach = 1.12 * max(limit, np.abs(surprise).max())
    axes.set(xlabel=capital(f"{noun.many}, in file order"), ylabel="Surprise (z-score)")
    axes.set_ylim(-reach, reach)
    sheet.whole.append(axes.xaxis)
    caption = (
        f"How far each {noun.one} lies above or below what the others predict for it. The limit "
        f"allows for there being {len(table):,} of them."
    )
    yield Chart("held_out", "fit", f"Each {noun.one} predicted from the rest", caption, sheet)


def trends(view: FitView) -> Iterator[Chart]:
    """Against the user's own columns, and against size if that trend is flagged."""
    if view.fit.findings is None:
        return
    table, data, units = view.own(view.fit.findings.trends), view.data, view.groups.units
    traits = dict(data.traits)
    sizes = view.totals(data.size if data.se is None else data.se**-2)[units]
    traits.setdefault("group size", sizes)
    table = table.loc[[view.quantity(name) is not None for name in table["parameter"]]]
    shown = table[
        table["against"].isin(traits) & (table["flagged"] | table["against"].isin(data.traits))
    ]
    if not len(shown):
        return
    shown = shown.sort_values("p_value", kind="stable").head(6)
    sheet, size = Sheet(len(shown), 2, 2.4), f"{view.groups.noun.one} size"
    for axes, term, against in zip(sheet.axes, shown["parameter"], shown["against"], strict=True):
        quantity = view.quantity(term) or view.headline
        pooled = view.pooled(quantity).middle[units]
        style = crowded(POOLED, len(units))
        axes.plot(traits[against], quantity.scale.shown(pooled), **style)
        label = f"Pooled {quantity.short}{quantity.unit}"
        marks.value_axis(axes, "y", quantity.scale, label, marks.frame([pooled], []))
        axes.set_xlabel(view.titled(against) if against in data.traits else capital(size))
    caption = f"If the {view.groups.noun.many} are exchangeable, there is no slope here."
    yield Chart("trends", "fit", "Trends among the estimates", caption, sheet)
