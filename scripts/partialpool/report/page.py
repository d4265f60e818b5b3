"""report.html: one self-contained page for an analysis."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from partialpool.figures.drawn import Drawn
from partialpool.figures.view import FitView
from partialpool.figures.words import listed, quoted
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report import choices, group_tables, methods, model_tables, provenance, trust
from partialpool.report.answer import answer
from partialpool.report.decision_table import decision_table
from partialpool.report.index import Summary
from partialpool.report.overview import overview_content
from partialpool.report.prediction_table import prediction_table
from partialpool.report.rendering import render

Content = dict[str, Any]
_PREVIEW = 2  # paragraphs of the answer that the index repeats


def _of_the_model(view: FitView) -> Content:
    """The checks of the model and the comparison of methods, as far as their steps finished."""
    findings, pooling = view.fit.findings, view.fit.pooling
    checks = []
    if findings:
        checks += [
            (
                "predictive_checks",
                trust.findings_on(view, "fit"),
                model_tables.predictive_checks(findings),
            ),
            ("trends", trust.findings_on(view, "exchangeability"), model_tables.trends(findings)),
            ("prior", trust.findings_on(view, "prior"), model_tables.sensitivity(findings)),
        ]
    if pooling:
        checks.insert(
            2, ("held_out", list(trust.held_out_findings(view)), model_tables.held_out(view))
        )
    return {
        "model_checks": checks,
        "pooling": pooling
        and {
            "sentences": [trust.classical_sentence(view), *pooling.notes],
            "tables": [model_tables.classical(pooling.classical), *model_tables.methods(view)],
        },
    }


def _answer_page(record: AnalysisRecord, fit: FitRecord) -> tuple[str, Content]:
    view, warnings = FitView(record.analysis, fit), trust.design_warnings(record.analysis, fit)
    paragraphs, cautions = answer(view), trust.cautions(view)
    estimates = [
        group_tables.estimate_table(view, quantity, level)
        for level in view.levels
        for quantity in view.quantities[::-1]
    ]
    decisions = [decision_table(view, level) for level in view.levels[::-1]]
    return "answer.html", _of_the_model(view) | {
        "passed": not fit.outcome.reasons,
        "verdict": "Verified, but incomplete" if fit.outcome.reasons else "Verified",
        "sentences": [*fit.outcome.reasons, *warnings, *paragraphs[:_PREVIEW]],
        "headline": paragraphs[0],
        "all_cautions": [text for _, text in trust.coded_cautions(view)],
        "warnings": warnings,
        "paragraphs": paragraphs,
        "cautions": cautions,
        "notes": [note for note in fit.outcome.notes if note not in warnings],
        "groups": view.groups.noun.many,
        "group_tables": [*estimates, *model_tables.coefficients(view)],
        "extremes": [choices.extreme_sentence(view, side) for side in ("highest", "lowest")],
        "decision_tables": [*decisions, *filter(None, [prediction_table(view)])],
        "methods": methods.paragraph(view, record.verification["versions"]),
        "population": model_tables.population(view),
    }


def _failure_page(fit: FitRecord) -> tuple[str, Content]:
    return "failure.html", {
        "passed": False,
        "verdict": "Failed",
        "sentences": list(fit.outcome.reasons),
        "headline": "",
        "all_cautions": [],
        "notes": fit.outcome.notes,
        "failed_kinds": {c.kind for c in fit.verdict.checks if not c.passed} if fit.verdict else (),
    }


def _overview_page(record: AnalysisRecord) -> tuple[str, Content]:
    content = overview_content(record)
    entries = content["entries"]
    failed = [quoted(entry.value) for entry in entries if entry.reasons]
    share = f"{len(entries) - len(failed):,} of {len(entries):,}"
    sentence = f"Verified and complete: {share} values of {quoted(content['by'])}."
    return "overview.html", content | {
        "passed": not failed,
        "verdict": f"Failed for {len(failed):,} of {len(entries):,}" if failed else "All verified",
        "sentences": [sentence, *[f"Failed: {listed(failed, 8)}."] * bool(failed)],
        "headline": sentence,
        "all_cautions": [f"[{own.value}] {text}" for own in entries for text in own.cautions],
    }


def opening(record: AnalysisRecord) -> Content:
    """The verdict, the answer in words and the cautions, for a notebook or the console."""
    if record.has_many_fits:
        content = _overview_page(record)[1]
        verdict, paragraphs = content["verdict"], content["sentences"]
        cautions = content["all_cautions"]
    else:
        view = FitView(record.analysis, next(record.fits()))
        verdict, paragraphs = "Verified", answer(view)
        cautions = [text for _, text in trust.coded_cautions(view)]
    subject = provenance.subject(record)
    return {"verdict": verdict, "subject": subject, "paragraphs": paragraphs, "cautions": cautions}


def write_report(record: AnalysisRecord, figures: list[Drawn] | None, path: Path) -> Summary:
    """`figures` is None if they could not be drawn."""
    if record.has_many_fits:
        template, content = _overview_page(record)
    else:
        fit = next(record.fits())
        template, content = _failure_page(fit) if fit.answer is None else _answer_page(record, fit)
        content |= {
            "outcome": fit.outcome,
            "failed_step": trust.failed_step(fit),
            "checks": fit.verdict and provenance.check_table(record.verification["checks"]),
        }
    subject = provenance.subject(record)
    render(
        template,
        path,
        name=record.name,
        subject=subject,
        adjustment=trust.adjustment(record.analysis),
        figures=figures or [],
        image=lambda figure: f"data:image/svg+xml;base64,{b64encode(figure.svg.encode()).decode()}",
        config=provenance.config_text(record),
        provenance=provenance.run_table(record),
        **content,
    )
    return Summary(
        passed=content["passed"],
        verdict=content["verdict"],
        subject=subject,
        sentences=content["sentences"],
        headline=content["headline"],
        cautions=len(content["all_cautions"]),
        caution_texts=content["all_cautions"],
    )
