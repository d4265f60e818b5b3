"""Real fits of small analyses, kept in memory as the workflow would hand them to the report."""

import json
import re
from dataclasses import dataclass, field
from html import unescape
from itertools import combinations
from pathlib import Path

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from partialpool import data as tables
from partialpool import engines
from partialpool.checks.examine import examine
from partialpool.compare.assessment import assess
from partialpool.config import load_config
from partialpool.decisions.columns import decide
from partialpool.engines.analytic import solution as analytic
from partialpool.engines.analytic import tails
from partialpool.engines.choice import choose_engine
from partialpool.errors import UserError
from partialpool.figures import drawing
from partialpool.model import simulation
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report.page import write_report
from partialpool.sampler import sampling
from partialpool.verify import agreement as verification
from partialpool.workflow.outcomes import Outcome
from partialpool.workflow.verification_file import write_verification


@dataclass
class StoredFit:
    outcome: Outcome
    parts: dict = field(default_factory=dict)

    def get(self, part):
        return self.parts.get(part)

    @property
    def value(self):
        return self.outcome.value

    @property
    def failed(self):
        return bool(self.outcome.reasons)


def fit_one(analysis, value, data, executable):
    source = {"file": analysis.data, "sha256": "0" * 64} if analysis.data else {"simulated": True}
    parts, seed, stage = {"source": source}, analysis.seed, "ingest"
    try:
        if isinstance(data, UserError):
            raise data
        parts["data"], stage = data, "sample"
        engine = engines.build(data, analysis.description())
        tails.require_proper(engine)
        program = executable(choose_engine(engine.model).program)
        sample = sampling.sample(engine, program, analysis.sampler_settings(), seed, 1)
        solution = analytic.solve(engine, seed)
        verdict = verification.verify(engine, sample, solution)
    except UserError as error:
        return StoredFit(Outcome(value, stage, (str(error),)), parts)
    parts |= {"engine": engine, "sample": sample, "solution": solution, "verdict": verdict}
    parts["priors"] = {name: str(prior) for name, prior in engine.priors.items()}
    parts["sampling"] = {"settings": sample.settings, "seed": seed, "cmdstan": "2.39.0"}
    notes = data.notes + verdict.notes
    if not verdict.passed:
        return StoredFit(Outcome(value, "verify", tuple(verdict.reasons), notes), parts)
    shared = {"log_ratio": str(analysis.measure).startswith("log_"), "seed": seed}
    baseline = tables.find_group(data, analysis.baseline) if analysis.baseline else None
    choices = {"better": analysis.better, "threshold": analysis.threshold, "baseline": baseline}
    parts["answer"] = decide(engine, sample.state, solution, **choices, **shared)
    cases = None
    if analysis.predict:
        cases = tables.read_cases(analysis.predict, analysis.reading(), data, [value] * bool(value))
    parts["findings"] = examine(engine, sample.state, solution, cases, **shared)
    parts["pooling"] = assess(engine, solution, seed)
    return StoredFit(Outcome(value, notes=notes), parts)


def fit_all(keys, executable):
    analysis = load_config({"analyses": {"example": keys}}).analyses["example"]
    if plan := analysis.simulation_plan():
        datasets = {None: simulation.simulate(analysis.description(), plan, analysis.seed)}
    else:
        try:
            found = tables.read_datasets(analysis.reading())
            datasets = {key[0] if key else None: data for key, data in found.items()}
        except UserError as error:
            datasets = {None: error}
    return analysis, [fit_one(analysis, *item, executable) for item in datasets.items()]


def record_of(name, analysis, fits, folder):
    path = folder / "verification.json"
    write_verification(fits, analysis.seed, next(iter(analysis.by), None), path)

    def records():
        return (FitRecord(fit.outcome, analysis.seed, fit.get) for fit in fits)

    return AnalysisRecord(name, analysis, json.loads(path.read_text("utf-8")), records)


@pytest.fixture(scope="session")
def analyse(executable, tmp_path_factory):
    """The record of an analysis with these keys. `table` is a DataFrame to use as its data."""

    def run(table=None, **keys):
        folder = tmp_path_factory.mktemp("analysis")
        if table is not None:
            table.to_csv(folder / "data.csv", index=False)
            keys["data"] = str(folder / "data.csv")
        return record_of("example", *fit_all(keys, executable), folder)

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

    def text(self, section=None):
        """What a reader sees, in the whole page or in the section with this id."""
        pattern = f'<section id="{section}".*?</section>' if section else "<main>.*</main>"
        markup = re.search(pattern, self.html, re.DOTALL)[0]
        return " ".join(unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Write a record's report. Its figures, if wanted, must be free of faults."""
    save = drawing.save

    def save_and_inspect(chart, folder):
        drawn = save(chart, folder)
        assert layout_faults(chart.sheet.figure) == [], chart.name
        return drawn

    monkeypatch.setattr(drawing, "save", save_and_inspect)

    def run(record, figures=False):
        drawn = drawing.draw_figures(record, tmp_path / "figures") if figures else []
        path = tmp_path / "report.html"
        return Page(path, write_report(record, drawn, path), {d.name: d for d in drawn})

    return run
