"""The content of the page for a `by` analysis: a verdict and an answer for each value."""

from dataclasses import dataclass
from typing import Any

from partialpool.figures.scales import MISSING
from partialpool.figures.view import FitView, extremes
from partialpool.figures.words import capital
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report import answer, trust
from partialpool.report.group_tables import BUDGET, affordable_rows, label_column
from partialpool.report.table import TEXT, Column, Table, estimate_columns, from_rows

_ENTRY_BYTES = 2500


@dataclass(frozen=True)
class Entry:
    value: str
    verified: bool
    reasons: tuple[str, ...]
    paragraphs: list[str]
    cautions: list[str]
    notes: tuple[str, ...]


def _summary_row(view: FitView) -> list[str]:
    quantity, level = view.headline, view.levels[0]
    overall, sides = view.overall(quantity), view.standing_out(quantity)[view.groups.units]
    scale = quantity.scale
    return [
        f"{len(view.groups.units):,}",
        scale.text(overall.middle, scale.decimals(overall)),
        scale.span(overall),
        "yes" if answer.clearly_differ(view, quantity, level) else "not clearly",
        f"{(sides > 0).sum():,}",
        f"{(sides < 0).sum():,}",
    ]


def _group_rows(view: FitView, budget: float) -> list[tuple[str, ...]]:
    quantity, level, pooled = view.headline, view.groups, view.pooled(view.headline)
    units = extremes(level.units, pooled.middle, affordable_rows(view.labels, budget))
    columns = [
        Column("", [str(view.fit.outcome.value)] * len(units)),
        label_column(view, level, units),
        *estimate_columns("", quantity.scale, pooled.at(units)),
        Column("", list(view.rows(quantity)["stands_out"].iloc[units])),
    ]
    return list(Table("", columns).rows())


def _entry(record: AnalysisRecord, fit: FitRecord, view: FitView | None, in_full: bool) -> Entry:
    cautions = [
        *trust.design_warnings(record.analysis, fit),
        *(trust.cautions(view) if view else ()),
    ]
    paragraphs = answer.answer(view) if view and in_full else []
    outcome = fit.outcome
    notes = tuple(note for note in outcome.notes if note not in cautions)
    return Entry(str(outcome.value), view is not None, outcome.reasons, paragraphs, cautions, notes)


def overview_content(record: AnalysisRecord) -> dict[str, Any]:
    """Fits are visited once and let go, however many there are."""
    count, by = len(record.verification["fits"]), str(record.analysis.by)
    in_full = count * _ENTRY_BYTES < BUDGET / 2
    entries, summaries, groups, total, names = [], [], [], 0, {}
    for fit in record.fits():
        view = None if fit.answer is None else FitView(record.analysis, fit)
        entries.append(entry := _entry(record, fit, view, in_full))
        numbers = _summary_row(view) if view else [MISSING] * 6
        verdict = "FAILED" if not view else "incomplete" if entry.reasons else "verified"
        name = view.headline.name if view else ""
        summaries.append(
            [entry.value, verdict, name, *numbers, str(len(entry.cautions)) if view else MISSING]
        )
        if view:
            names[name] = None
            total += len(view.groups.units)
            groups += _group_rows(view, BUDGET / 2 / count) if in_full else []
    notes = ["Each value is fitted on its own, and borrows nothing from the others."]
    if len(names) == 1:  # otherwise units or origins differ, and each row says its own
        summaries = [[*row[:2], "", *row[3:]] for row in summaries]
        notes.append(f"Estimates are of the {next(iter(names))}.")
    outer = capital(record.analysis.names().parent or "groups")
    headings = {
        by: TEXT,
        "Verdict": TEXT,
        "Quantity": TEXT,
        "Groups": "",
        "Overall": "",
        "95% interval": "",
    }
    headings |= {f"{outer} differ": TEXT, "Clearly above": "", "Clearly below": "", "Cautions": ""}
    tables = [Table("A verdict for each value", from_rows(headings, summaries), notes, True)]
    if groups:
        headings = {
            by: TEXT,
            record.analysis.names().group: TEXT,
            "Pooled estimate": "",
            "95% interval": "",
            "Stands out": TEXT,
        }
        cut = ["Shown are the extremes of each value; groups.csv has them all."] * (
            len(groups) < total
        )
        tables.append(Table("The groups", from_rows(headings, groups), cut, True))
    return {"by": by, "entries": entries, "tables": tables, "in_full": in_full}
