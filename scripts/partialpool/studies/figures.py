"""The figures of recover and calibrate."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from partialpool.figures.lettering import fitted, make_drawable
from partialpool.figures.style import BLUE, GREEN, GREY, GUIDE, SETTINGS, SMALL, VERMILION
from partialpool.studies.ranks import DRAWS, Calibration
from partialpool.studies.scores import QUANTITY
from partialpool.studies.uniformity import band

_METHODS = {
    "none": ("No pooling", GREY, "s"),
    "complete": ("Complete pooling", VERMILION, "^"),
    "empirical_bayes": ("Empirical Bayes", GREEN, "D"),
    "hierarchical": ("Hierarchical", BLUE, "o"),
}
_MEASURES = {
    "rmse": "RMSE",
    "coverage": "Coverage of\n95% intervals",
    "width": "Width of\n95% intervals",
}
_ROUTES = {"stan": ("Stan", VERMILION, "--"), "analytic": ("Analytic", BLUE, "-")}
_LEVELS = {1: "the outer level", 2: "the inner level"}
_PANELS_ACROSS = 4
_MOST_PANELS = 40
_TITLE_INCHES = 1.9


def save(draw: Callable[[], Figure], png: Path, pdf: Path) -> None:
    with rc_context(SETTINGS):
        figure = draw()
        for text in figure.findobj(Text):
            make_drawable(text)
        figure.savefig(png, format="png")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})


def _recovery_panel(axes: Axes, rows: pd.DataFrame, measure: str) -> None:
    sizes = sorted(set(rows["size"]))
    for place, (method, (label, colour, marker)) in enumerate(_METHODS.items()):
        own = rows[rows["method"] == method]
        axes.errorbar(
            np.searchsorted(sizes, own["size"]) + 0.04 * (place - 1.5),
            own[measure],
            2 * own[f"{measure}_mcse"],
            label=label,
            color=colour,
            marker=marker,
            markersize=3.5,
            linewidth=1.1,
        )
    axes.set_xticks(range(len(sizes)), [f"{size:,.10g}" for size in sizes])
    axes.set_xlim(-0.3, len(sizes) - 0.7)
    if measure == "coverage":
        axes.axhline(0.95, zorder=0, **GUIDE)
        axes.yaxis.set_major_formatter("{x:.0%}")


def recovery_figure(table: pd.DataFrame, size_name: str) -> Figure:
    """For each quantity: a row of panels per measure, and a column per spread."""
    quantities = table.groupby([key for key in QUANTITY if key in table], sort=False)
    spreads = sorted(set(table["spread"]))
    width = max(6.5, 2.3 * len(spreads) + 0.8)
    figure = Figure((width, 5.2 * len(quantities) + 0.9), layout="constrained")
    parts = figure.subfigures(len(quantities), 1, squeeze=False)[:, 0]
    for part, (_, rows) in zip(parts, quantities, strict=True):
        first = rows.iloc[0]
        whose = first.get("factor") or _LEVELS.get(first.get("level", 0))
        part.suptitle(first["parameter"] + (f" of {whose}" if whose else ""), fontweight="bold")
        grid = part.subplots(3, len(spreads), sharex=True, sharey="row", squeeze=False)
        for line, (measure, label) in zip(grid, _MEASURES.items(), strict=True):
            for axes, spread in zip(line, spreads, strict=True):
                _recovery_panel(axes, rows[rows["spread"] == spread], measure)
            line[0].set_ylabel(label)
            line[0].set_ylim(0, 1.03 if measure == "coverage" else None)
        for top, bottom, spread in zip(grid[0], grid[-1], spreads, strict=True):
            top.set_title(f"Spread × {spread:g}")
            bottom.set_xlabel(size_name)
    settings = table.drop_duplicates(["size", "spread"])
    caption = (
        f"{settings['replicates'].sum():,} data sets fitted, {settings['failed'].sum():,} failed. "
        "Bars span two Monte Carlo standard errors each way."
    )
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, title=caption)
    return figure


def _rank_panel(axes: Axes, found: Calibration, rows: pd.DataFrame) -> None:
    shares = np.arange(DRAWS + 2) / (DRAWS + 1)
    # Routes differ in their number of replicates only if some failed.
    for total in set(rows["replicates"]):
        limits = band(total, DRAWS + 1, rows["limit"].iloc[0])
        low, high = (np.r_[0, limit, total] / total - shares for limit in limits)
        axes.fill_between(shares, low, high, color=GREY, alpha=0.2, linewidth=0)
    for position, route in zip(rows.index, rows["route"], strict=True):
        counts = found.counts[position]
        label, colour, dashes = _ROUTES.get(route, (route, None, "-"))
        curve = np.append(0, counts.cumsum()) / counts.sum() - shares
        axes.plot(shares, curve, dashes, label=label, color=colour, linewidth=1.1)
    axes.axhline(0, **GUIDE)
    first = rows.iloc[0]
    group = " / ".join(filter(None, (first.get("parent"), first["group"])))
    group = f"{first['factor']} {group}" if first.get("factor") else group
    title = f"{first['parameter']} of {group}" if group else first["parameter"]
    title = fitted(title, _TITLE_INCHES, SMALL)
    title += "" if rows["passed"].all() else "\nOUTSIDE THE BAND"
    axes.set_title(title, fontsize=SMALL)


def calibration_figure(found: Calibration) -> Figure:
    """A panel per quantity or, if there are very many, for those with the smallest p-values."""
    table = found.table
    keys = [key for key in ("parameter", "factor", "group", "parent") if key in table]
    panels = [rows for _, rows in table.groupby(keys, sort=False)]
    if len(panels) > _MOST_PANELS:
        panels = sorted(panels, key=lambda rows: rows["p_value"].min())[:_MOST_PANELS]
    lines = math.ceil(len(panels) / _PANELS_ACROSS)
    figure = Figure((9, 1.7 * lines + 1.1), layout="constrained")
    grid = figure.subplots(lines, _PANELS_ACROSS, sharey=True, squeeze=False).ravel()
    for axes, rows in zip(grid, panels, strict=False):
        _rank_panel(axes, found, rows)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    routes = table.groupby("route", sort=False)[["replicates", "failed"]].max()
    caption = (
        f"{routes.sum(axis=1).max():,} replicates, {routes['failed'].sum():,} fits failed. "
        "Correct routes stay inside all grey bands in at least 99 runs of 100."
    )
    handles = grid[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=2, title=caption)
    figure.supxlabel("Rank of the true value among the posterior draws, as a share", size="medium")
    figure.supylabel("ECDF of the ranks, less the uniform one", size="medium")
    return figure
