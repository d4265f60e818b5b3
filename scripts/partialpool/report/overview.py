"""The content of the page for a `by` analysis: a verdict and an answer for each value."""

from dataclasses import dataclass
from typing import Any

from partialpool.config import Analysis
from partialpool.figures.scales import MISSING
from partialpool.figures.view import FitView, extremes
from partialpool.figures.words import capital, noun_for
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report import answer, trust
from partialpool.report.group_tables import BUDGET, affordable_rows, label_column
from partialpool.report.table import TEXT, Column, Table, estimate_columns, from_rows

_ENTRY_BYTES = 2500


@dataclass(frozen=True)
class Entry:
    value: str
    stem: str  # of its own files
    verified: bool
    reasons: tuple[str, ...]
    paragraphs: list[str]
    cautions: list[str]
    notes: tuple[str, ...]


def _summary_row(entry: Entry, view: FitView | None) -> list[str]:
    if view is None:
        return [entry.value, "FAILED", "", *[MISSING] * 7]
    quantity, scale = view.headline, view.headline.scale
    overall, sides = view.overall(quantity), view.standing_out(quantity)[view.groups.units]
    return [
        entry.value,
        "incomplete" if entry.reasons else "verified",
        quantity.name,
        scale.text(overall.middle, scale.decimals(overall)),
        scale.span(overall),
        "yes" if answer.clearly_differ(view, quantity, view.levels[0]) else "not clearly",
        *(f"{count:,}" for count in (len(sides), sum(sides > 0), sum(sides < 0))),
        str(len(entry.cautions)),
    ]


def _summary_table(analysis: Analysis, rows: list[list[str]]) -> Table:
    notes = ["Each value is fitted on its own, and borrows nothing from the others."]
    if len(names := {row[2] for row in rows} - {""}) == 1:  # otherwise each row says its own unit
        rows = [[*row[:2], "", *row[3:]] for row in rows]
        notes.append(f"Estimates are of the {names.pop()}.")
    outer = noun_for(analysis.names().parent or "group").many
    headings = {"Verdict": TEXT, "Quantity": TEXT, "Overall": "", "95% interval": ""}
    headings[capital(f"{outer} differ")] = TEXT
    headings |= dict.fromkeys(("Groups", "Clearly above", "Clearly below", "Cautions"), "")
    columns = from_rows(headings, rows, [" / ".join(analysis.by)])
    return Table("A verdict for each value", columns, notes, searchable=True)


def _group_table(analysis: Analysis, rows: list[tuple[str, ...]], total: int) -> Table:
    headings = {"Pooled estimate": "", "95% interval": "", "Stands out": TEXT}
    notes = ["Estimates are in the units of the table above."]
    if len(rows) < total:
        notes.append("Shown are the extremes of each value; groups.csv has them all.")
    columns = from_rows(headings, rows, [" / ".join(analysis.by), analysis.names().group])
    return Table("The groups", columns, notes, searchable=True)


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


def _entry(position: int, fit: FitRecord, view: FitView | None, in_full: bool) -> Entry:
    cautions = [text for _, text in trust.coded_cautions(view)] if view else []
    paragraphs = answer.answer(view) if view and in_full else []
    outcome = fit.outcome
    notes = tuple(note for note in outcome.notes if note not in cautions)
    stem = outcome.file_stem(position)
    return Entry(
        str(outcome.value), stem, view is not None, outcome.reasons, paragraphs, cautions, notes
    )


def overview_content(record: AnalysisRecord) -> dict[str, Any]:
    """Fits are visited once and let go, however many there are."""
    count, by = len(record.verification["fits"]), " / ".join(record.analysis.by)
    in_full = count * _ENTRY_BYTES < BUDGET / 2
    entries, summaries, groups, total = [], [], [], 0
    for position, fit in enumerate(record.fits()):
        view = None if fit.answer is None else FitView(record.analysis, fit)
        entries.append(_entry(position, fit, view, in_full))
        summaries.append(_summary_row(entries[-1], view))
        if view and in_full:
            total += len(view.groups.units)
            groups += _group_rows(view, BUDGET / 2 / count)
    tables = [
        _summary_table(record.analysis, summaries),
        _group_table(record.analysis, groups, total),
    ]
    return {"by": by, "entries": entries, "tables": tables, "in_full": in_full}
