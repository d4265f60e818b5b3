"""A chart as PNG and PDF files, and as SVG for the report."""

import io
import re
import warnings
from pathlib import Path

from matplotlib.text import Text

from partialpool.figures.drawn import Drawn
from partialpool.figures.lettering import make_drawable
from partialpool.figures.sheet import Chart


def _compact(markup: str) -> str:
    """With shapes to a hundredth of a point. Users' text is escaped, so it holds no tag."""

    def rounded(tag: re.Match[str]) -> str:
        return re.sub(r"(?<=\.\d\d)\d+", "", tag[0].replace(" \n", " "))

    return re.sub(r">\n +<", "><", re.sub(r"<(path|use) [^>]*>", rounded, markup))


def as_svg(chart: Chart) -> Drawn:
    figure, svg = chart.sheet.figure, io.StringIO()
    chart.sheet.lay_out()
    with warnings.catch_warnings():
        # The SVG holds text and no glyphs, so it does not matter which ones this machine lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(svg, format="svg", metadata=unsigned)
    markup = _compact(svg.getvalue())
    return Drawn(
        chart.name, chart.section, chart.title, chart.caption, markup[markup.index("<svg") :]
    )


def save(chart: Chart, folder: Path) -> None:
    figure = chart.sheet.figure
    chart.sheet.lay_out()
    for text in figure.findobj(Text):
        make_drawable(text)
    figure.savefig(folder / f"{chart.name}.png", pil_kwargs={"compress_level": 3})
    figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
