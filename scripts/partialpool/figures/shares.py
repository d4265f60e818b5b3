"""How a formula's variance divides between its factors, and ratings between their categories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps

from partialpool.figures import marks
from partialpool.figures.scales import PERCENT, Interval
from partialpool.figures.sheet import Chart, Name
from partialpool.figures.style import POOLED, SKY
from partialpool.figures.view import FitView, extremes
from partialpool.figures.words import capital

_MOST_BARS = 30


@dataclass(frozen=True)
class Share:
    where: str  # such as "between schools"
    found: Interval


def shares_of(view: FitView) -> list[Share]:
    """In the formula's order, with the residual last."""
    names = [name for name in view.answer.population["parameter"] if name.startswith("share[")]
    residual = "between rows"
    if view.data.se is not None:
        residual = "in sampling error" + " and between estimates" * view.model.dispersed
    elif not view.model.has_sd:
        residual = "in chance"
    places = [*(f"between {noun.many}" for noun in view.nouns), residual]
    return [Share(where, view.parameter(name)) for where, name in zip(places, names, strict=False)]


def whole_of(view: FitView) -> str:
    """What the shares are shares of."""
    likelihood = view.model.likelihood
    scale = " in log odds" if likelihood.ratio_name == "odds ratio" else " in logs"
    left = " that the predictors leave" * bool(view.predictors)
    if not likelihood.ratio_name:
        return f"the variance{left}"
    has_residual = len(shares_of(view)) > len(view.nouns)
    return f"the variance{scale}{left}" + ", chance aside" * (not has_residual)


def variance(view: FitView) -> Iterator[Chart]:
    if not (shares := shares_of(view)):
        return
    names = [
        Name(capital(own.where.removeprefix("in ")), f"#{at}") for at, own in enumerate(shares, 1)
    ]
    sheet, rows = marks.row_sheet(names, pitch=0.32), np.arange(len(shares))
    axes, found = sheet.axes[0], PERCENT.of(Interval(*np.array([own.found for own in shares]).T))
    axes.set(xlim=(0, 100), xlabel="Share of the variance (%)")
    axes.barh(rows, found.middle, 0.62, color=SKY, alpha=0.45)
    marks.intervals(axes, found, rows, POOLED)
    if not sheet.is_narrow:
        sheet.name_rows([Name(PERCENT.estimate(own.found)) for own in shares], rows, "right")
    caption = (
        f"Shares of {whole_of(view)}, with 95% intervals. Each is a median, so they need not add "
        "up to 100%."
    )
    if any(len(term.columns) > 1 for term in view.model.terms):
        caption += " A factor's share includes its slopes, averaged over the rows."
    yield Chart("variance", "variance", "Where the variation lies", caption, sheet)


def categories(view: FitView) -> Iterator[Chart]:
    if not view.categories:
        return
    level, outcome = view.groups, view.analysis.names().outcome
    units = extremes(level.units, view.pooled(view.headline).middle, _MOST_BARS)
    sheet = marks.row_sheet(marks.names_of(view, units))
    axes, left = sheet.axes[0], np.zeros(len(units))
    colours = colormaps["cividis_r"](np.linspace(0, 1, len(view.categories)))
    for quantity, name, colour in zip(view.categories, view.model.categories, colours, strict=True):
        share = PERCENT.shown(view.pooled(quantity).middle[units])
        # The space keeps a name that starts with _ in the legend.
        axes.barh(range(len(units)), share, 0.8, left, color=colour, ec="white", label=f" {name}")
        left += share
    axes.set(xlim=(0, 100), xlabel=f"{view.titled(outcome)}: probability of each category (%)")
    caption = "Pooled estimates, with the lowest category at the left. The table has intervals."
    if len(units) < len(level.units):
        caption += f" Shown are the {_MOST_BARS // 2} highest and lowest of {len(level.units):,}."
    title = f"Categories by {level.noun.one}"
    yield Chart(f"categories{view.suffix}", f"groups{view.suffix}", title, caption, sheet)
