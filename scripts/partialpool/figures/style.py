"""One look for every figure. The colours are Okabe and Ito's, and never the only cue."""

from typing import Any

from partialpool.figures.lettering import FONT

BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
SKY, PURPLE = "#56B4E9", "#CC79A7"
INK, GREY, PALE = "#1c2733", "#858e98", "#e4e8ec"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)

SIZE, SMALL = 9.0, 8.0  # points

# Keyword arguments of `plot`, for the marks that mean the same in every figure.
POOLED: dict[str, Any] = {"ls": "", "marker": "o", "ms": 4, "color": BLUE, "mew": 0}
RAW: dict[str, Any] = {"ls": "", "marker": "o", "ms": 3.5, "mfc": "white", "color": GREY}
MARKED: dict[str, Any] = {"ls": "", "marker": "D", "ms": 4.2, "color": VERMILION, "mew": 0}
# MARKED is for the groups that stand out and no others. This is for what a check has caught.
FLAGGED: dict[str, Any] = {"ls": "", "marker": "X", "ms": 6, "color": PURPLE, "mew": 0}
OVERALL: dict[str, Any] = {"ls": "--", "lw": 1, "color": INK}
GUIDE: dict[str, Any] = {"ls": ":", "lw": 1, "color": INK}

SETTINGS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": [FONT, "Verdana"],  # as wide as each other, for a browser without the first
    "font.size": SIZE,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": SIZE,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "legend.fontsize": SMALL,
    "legend.frameon": False,
    "lines.markeredgewidth": 0.8,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "partialpool",  # so that the same fit gives the same report
}


def restyled(marks: dict[str, Any], **changes: Any) -> dict[str, Any]:
    return marks | changes


def crowded(marks: dict[str, Any], count: int) -> dict[str, Any]:
    """Smaller and fainter as they multiply, and then as pixels, which keeps the files small."""
    if count <= 400:
        return marks
    faint = {"ms": 2.5 if count < 3000 else 1.6, "alpha": 0.5, "mew": 0, "mfc": marks["color"]}
    return marks | faint | {"rasterized": True}
