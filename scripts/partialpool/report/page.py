"""report.html: one self-contained page for an analysis."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from partialpool.checks.results import MISSING_SLOPE
from partialpool.compare.model_scores import model_score
from partialpool.figures.drawn import Drawn
from partialpool.figures.view import FitView
from partialpool.figures.words import listed, quoted
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report import (
    choices,
    group_tables,
    methods,
    model_tables,
    priors,
    provenance,
    trust,
)
from partialpool.report.answer import answer, of_factor
from partialpool.report.decision_table import baseline_table, decision_table
from partialpool.report.effects import effect_tables
from partialpool.report.index import Summary
from partialpool.report.overview import overview_content
from partialpool.report.prediction_table import prediction_table
from partialpool.report.rendering import render
from partialpool.report.table import Table
from partialpool.stacking import PUBLISHED

Content = dict[str, Any]


def _of_the_model(view: FitView) -> Content:
    """The checks of the model and the comparison of methods, as far as their steps finished."""
    findings, pooling = view.fit.findings, view.fit.pooling
    checks: list[tuple[str, list[tuple[bool, str]], Table | None]] = []
    if findings:
        of_fit = trust.findings_on(view, MISSING_SLOPE, "fit") + [
            (True, text) for text in trust.below_floor(view)
        ]
        of_trends = trust.findings_on(view, "exchangeability")
        checks += [
            ("predictive_checks", of_fit, model_tables.predictive_checks(view, findings)),
            ("trends", of_trends, model_tables.trends(view, findings)),
        ]
    if of_small_studies := trust.small_study_findings(view):
        checks.append(("small_studies", of_small_studies, None))
    if pooling:
        checks.append(("held_out", [*trust.held_out_findings(view)], model_tables.held_out(view)))
    if findings:
        checks.append(("prior", trust.findings_on(view, "prior"), priors.sensitivity_table(view)))
    return {
        "model_checks": checks,
        "pooling": pooling
        and {
            "sentences": [trust.classical_sentence(view), *pooling.notes],
            "tables": [model_tables.classical(pooling.classical), *model_tables.methods(view)],
        },
    }


def _of_factor(view: FitView) -> Content:
    tables = [
        group_tables.estimate_table(view, quantity, level)
        for level in view.levels
        for quantity in view.quantities[::-1]
    ]
    return {
        "section": f"groups{view.suffix}",
        "groups": view.groups.noun.many,
        "paragraphs": [] if view.leads else of_factor(view),
        "tables": tables + ([group_tables.category_table(view)] if view.categories else []),
    }


def _answer_page(record: AnalysisRecord, fit: FitRecord) -> tuple[str, Content]:
    view, warnings = FitView(record.analysis, fit), trust.design_warnings(record.analysis, fit)
    said, cautions = answer(view), [text for _, text in trust.cautions(view)]
    decisions = [decision_table(own, level) for own in view.panels for level in own.levels[::-1]]
    return "answer.html", _of_the_model(view) | {
        "passed": not fit.outcome.reasons,
        "verdict": "Verified, but incomplete" if fit.outcome.reasons else "Verified",
        "sentences": [*fit.outcome.reasons, *warnings, *said.preview],
        "headline": said.paragraphs[0],
        "all_cautions": [text for _, text in trust.coded_cautions(view)],
        "warnings": warnings,
        "paragraphs": said.paragraphs,
        "baseline_table": None if view.baseline is None else baseline_table(view),
        "cautions": cautions,
        "notes": [note for note in fit.outcome.notes if note not in warnings],
        "groups": view.groups.noun.many,
        "factors": [_of_factor(panel) for panel in view.panels],
        "effect_tables": effect_tables(view),
        "extremes": trust.too_narrow(view)
        + [choices.extreme_sentence(view, side) for side in ("highest", "lowest")],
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
        "sentences": [
            *content["leads"],
            sentence,
            *[f"Failed: {listed(failed, 8)}."] * bool(failed),
        ],
        "headline": " ".join([*content["leads"], sentence]),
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
        verdict, paragraphs = "Verified", answer(view).paragraphs
        cautions = [text for _, text in trust.coded_cautions(view)]
    subject = provenance.subject(record)
    return {"verdict": verdict, "subject": subject, "paragraphs": paragraphs, "cautions": cautions}


def _links(record: AnalysisRecord, folder: str) -> dict[str, str]:
    """By their text. `folder` leads from the page to the analysis's folder."""
    files = dict.fromkeys(["verification.json"])
    for fit in record.fits():
        if fit.answer:
            own = [f"{stem}.csv" for stem, table in PUBLISHED.items() if table(fit) is not None]
            files = dict.fromkeys(["results.xlsx", *own, *files])
            break
    overview = {"All values": f"{folder}report.html"} if folder else {}
    return {"All analyses": f"{folder}../index.html", **overview} | {n: folder + n for n in files}


def write_report(
    record: AnalysisRecord, figures: list[Drawn] | None, path: Path, folder: str | None = None
) -> Summary:
    """`figures` is None if they could not be drawn. `folder` is the relative address of the
    analysis's other files, with its closing slash, or None if the page stands alone."""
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
        title=record.analysis.title or record.name,
        date=provenance.run_date(record),
        links={} if folder is None else _links(record, folder),
        subject=subject,
        adjustment=trust.adjustment(record.analysis),
        figures=figures or [],
        image=lambda svg: f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}",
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
        title=record.analysis.title or "",
        date=provenance.run_date(record),
        score=model_score(record.fits()),
    )
