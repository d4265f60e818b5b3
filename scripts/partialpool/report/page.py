"""report.html: one self-contained page for an analysis."""

from pathlib import Path

from partialpool.figures.drawn import Drawn
from partialpool.record import AnalysisRecord
from partialpool.report.index import Summary
from partialpool.report.rendering import render


def write_report(record: AnalysisRecord, figures: list[Drawn] | None, path: Path) -> Summary:
    passed = record.verification["passed"]
    summary = Summary(
        passed=passed,
        verdict="Verified" if passed else "Failed",
        subject=record.analysis.model,
        sentences=list(record.verification["reasons"]),
        cautions=0,
    )
    render("index.html", path, summaries={record.name: summary})
    return summary
