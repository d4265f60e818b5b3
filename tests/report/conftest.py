"""Real fits of small analyses, kept in memory as the workflow would hand them to the report."""

import re
import warnings
from contextlib import chdir
from dataclasses import dataclass, replace
from html import unescape
from itertools import combinations, count
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from partialpool import api
from partialpool.config import load_config
from partialpool.figures import drawing
from partialpool.record import AnalysisRecord
from partialpool.report.page import write_report
from partialpool.verdicts import describe_verdicts
from tests.support.formula_fits import examined


def record_of(keys):
    analysis = load_config({"analyses": {"example": keys}}).analyses["example"]
    data, cases = (path and Path(path) for path in (analysis.data, analysis.predict))
    context = api.Context(data=data, cases=cases)
    fits = [fit for fit, _ in api.start(analysis, context)]
    for step in api.STEPS:
        fits = [api.advance(step, analysis, fit, context)[0] for fit in fits]
    verification = describe_verdicts(fits, analysis.seed, analysis.by)
    return AnalysisRecord("example", analysis, verification, lambda: map(replace, fits))


def formula_record(name, **keys):
    """Of one of the shared fits of formulas. `keys` are further ones that the decisions read."""
    keys = {key: value for key, value in keys.items() if value}
    fitted = examined(name).after(api.decide, **keys) if keys else examined(name)
    analysis, fits = fitted.analysis, [fitted.record]
    verification = describe_verdicts(fits, analysis.seed, ())
    return AnalysisRecord("example", analysis, verification, lambda: map(replace, fits))


@pytest.fixture(scope="session")
def analyse(tmp_path_factory):
    """The record of an analysis with these keys. `table` is a DataFrame to use as its data."""
    folder, numbers = tmp_path_factory.mktemp("analyses"), count()

    def run(table=None, **keys):
        with chdir(folder):
            if table is not None:
                keys["data"] = f"data{next(numbers)}.csv"
                table.to_csv(keys["data"], index=False)
            return record_of(keys)

    return run


def layout_faults(figure):
    """Text that runs off the page or over other text, and panels with nothing in them."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in texts]
    page = figure.bbox
    faults = [f"clipped: {text}" for text, box in boxes if page.count_contains(box.corners()) < 4]
    faults += [f"{a} over {b}" for (a, x), (b, y) in combinations(boxes, 2) if x.overlaps(y)]
    return faults + ["empty panel" for axes in figure.axes if not axes.has_data()]


@dataclass
class Page:
    path: Path
    summary: dict
    figures: dict

    @property
    def html(self):
        return self.path.read_text("utf-8")

    def _markup(self, section):
        pattern = f'<section id="{section}".*?</section>' if section else "<main>.*</main>"
        return re.search(pattern, self.html, re.DOTALL)[0]

    def text(self, section=None):
        """What a reader sees, in the whole page or in the section with this id."""
        return " ".join(unescape(re.sub("<[^>]*>", " ", self._markup(section))).split())

    def table(self, heading):
        """The first table with a column of this heading, as a DataFrame of its cells' text."""
        return next(table for table in self.tables() if heading in table)

    def tables(self, section=None):
        for markup in re.findall("<table.*?</table>", self._markup(section), re.DOTALL):
            rows = re.findall("<tr>(.*?)</tr>", markup, re.DOTALL)
            cells = [re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL) for row in rows]
            headings, *body = ([unescape(re.sub("<[^>]*>", "", c)) for c in row] for row in cells)
            yield pd.DataFrame(body, columns=headings)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Write a record's report. Its figures, if wanted, must be free of faults."""
    as_svg = drawing.as_svg

    def draw_and_inspect(chart):
        drawn = as_svg(chart)
        with warnings.catch_warnings():  # SVG needs no glyphs
            warnings.filterwarnings("ignore", "Glyph .* missing")
            assert layout_faults(chart.sheet.figure) == [], chart.name
        return drawn

    monkeypatch.setattr(drawing, "as_svg", draw_and_inspect)

    def run(record, figures=False, folder=None):
        drawn = drawing.draw_figures(record) if figures else []
        path = tmp_path / "report.html"
        return Page(path, write_report(record, drawn, path, folder), {d.name: d for d in drawn})

    return run
