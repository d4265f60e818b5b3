"""The content of the page for a `by` analysis: a verdict and an answer for each value."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from partialpool.figures.baseline import CLEAR, AgainstBaseline
from partialpool.figures.effects import Effects
from partialpool.figures.scales import MISSING, chance
from partialpool.figures.view import FitView, extremes, views_of
from partialpool.figures.words import called, capital, listed, quoted, titled
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.report import answer, choices, trust
from partialpool.report.decision_table import LOSS_NOTE, baseline_columns
from partialpool.report.group_tables import BUDGET, affordable_rows, label_column
from partialpool.report.table import TEXT, Column, Table, estimate_columns

_ENTRY_BYTES = 2500
_MOST_NAMED = 4


@dataclass(frozen=True)
class Entry:
    value: str
    stem: str  # of its own files
    verified: bool
    reasons: tuple[str, ...]
    paragraphs: list[str]
    cautions: list[str]
    notes: tuple[str, ...]


@dataclass
class _Stack:
    """A table that grows by one value's rows at a time. A column that a value lacks has dashes."""

    labels: int  # columns, which the user named and so may share a heading with any other
    columns: dict[int | str, tuple[Column, list[str]]] = field(default_factory=dict)
    length: int = 0

    def add(self, columns: list[Column]) -> None:
        for place, column in enumerate(columns):
            key = place if place < self.labels else column.heading
            self.columns.setdefault(key, (column, [MISSING] * self.length))[1].extend(column.cells)
        self.length += len(columns[0].cells)
        for _, cells in self.columns.values():
            cells += [MISSING] * (self.length - len(cells))

    def table(self, title: str, notes: list[str]) -> Table:
        columns = [Column(own.heading, cells, own.kind) for own, cells in self.columns.values()]
        return Table(title, columns or [Column("", [])], notes, True, self.labels)


def _summary(entry: Entry, view: FitView | None) -> list[Column]:
    verdict = "FAILED" if view is None else "incomplete" if entry.reasons else "verified"
    columns = [Column("Verdict", [verdict], TEXT)]
    if view is None:
        return columns
    quantity, scale, noun = view.headline, view.headline.scale.spelled, view.groups.noun
    overall, sides = view.overall(quantity), view.standing_out(quantity)[view.groups.units]
    differ = "yes" if answer.clearly_differ(view, quantity, view.levels[0]) else "not clearly"
    columns += [
        Column("Overall", [scale.text(overall.middle, scale.decimals(overall))]),
        Column("95% interval", [scale.span(overall)]),
        Column(capital(f"{view.levels[0].noun.many} differ"), [differ], TEXT),
        Column(f"Number of {noun.many}", [f"{len(sides):,}"]),
    ]
    if view.baseline is None:
        columns.append(Column("Clearly above overall", [f"{sum(sides > 0):,}"]))
        columns.append(Column("Clearly below overall", [f"{sum(sides < 0):,}"]))
    if view.analysis.better:
        unit, probability = choices.leader(view, "p_best")
        columns.append(Column("Likeliest best", [quoted(view.labels[unit])[1:-1]], TEXT))
        columns.append(Column("Chance best", [chance(probability)]))
    return [*columns, Column("Cautions", [str(len(entry.cautions))])]


def _groups(view: FitView, budget: float) -> list[Column]:
    quantity, level, pooled = view.headline, view.groups, view.pooled(view.headline)
    units = extremes(level.units, pooled.middle, affordable_rows(view.labels, budget))
    if view.baseline is not None:
        return baseline_columns(view, view.best_first(units))
    decimals = view.decimals(quantity)[units]
    return [
        label_column(view, level, units),
        *estimate_columns("Pooled estimate", quantity.scale.spelled, pooled.at(units), decimals),
        Column("Stands out", list(view.rows(quantity)["stands_out"].iloc[units]), TEXT),
    ]


def _focus(view: FitView) -> list[Column]:
    effects = Effects(view)
    rows = effects.changes(effects.focus) if effects.focus else []
    return [
        Column("For", [row.change for row in rows], TEXT),
        Column("Effect", [row.middle for row in rows]),
        Column("95% interval", [row.scale.span(row.found) for row in rows]),
        Column("Chance of a rise", [chance(row.p_increase) for row in rows]),
    ]


class _Leads:
    """What leads, over all the values."""

    def __init__(self) -> None:
        self._clear: dict[str, list[str]] = defaultdict(list)  # by the start of a sentence
        self._levels: list[tuple[float, str]] = []
        self._name, self._otherwise = "", ""

    def add(self, view: FitView) -> None:
        value, noun = quoted(str(view.fit.outcome.value)), view.groups.noun
        doubt = ", though its intervals are too narrow" * bool(trust.too_narrow(view))
        if view.analysis.focus:
            effects, name = Effects(view), view.called(view.analysis.focus)
            self._otherwise = f"{capital(name)} has no clear effect in any of them."
            for row in effects.changes(effects.focus) if effects.focus else ():
                verb = "raises" if row.p_increase > 0.5 else "lowers"
                start = f"In {name}, {row.change} clearly {verb} the {effects.outcome.short}"
                self._clear[start] += [f"{value} ({row.middle}{doubt})"] * row.is_clear
            return
        if view.baseline is not None:
            compared = AgainstBaseline(view)
            self._otherwise = f"No {noun.one} clearly differs from the baseline in any of them."
            for side, word in compared.words.items():
                self._clear[f"Clearly {word} than the baseline"] += [
                    f"{quoted(view.labels[unit])} in {value} "
                    f"({(compared.lift or compared.difference).middle_text(unit)}{doubt})"
                    for unit in compared.units[compared.sides[compared.units] == side]
                ]
            return
        if view.analysis.better:
            unit, probability = choices.leader(view, "p_best")
            self._otherwise = f"No {noun.one} is clearly the best in any of them."
            named = f"{quoted(view.labels[unit])} in {value} ({chance(probability)}{doubt})"
            self._clear["Clearly the best, with its probability"] += [named] * (probability > CLEAR)
        overall, self._name = view.overall(view.headline), view.headline.name
        text = view.headline.scale.text(overall.middle, view.headline.scale.decimals(overall))
        self._levels.append((overall.middle, f"{text} in {value}"))

    def sentences(self) -> list[str]:
        found = [
            f"{start}: {listed(own, _MOST_NAMED)}." for start, own in self._clear.items() if own
        ]
        found = found or [self._otherwise] * bool(self._otherwise)
        if len(self._levels) > 1:
            lowest, highest = min(self._levels)[1], max(self._levels)[1]
            found.insert(0, f"The overall {self._name} runs from {lowest} to {highest}.")
        return found


def _entry(position: int, fit: FitRecord, view: FitView | None, in_full: bool) -> Entry:
    cautions = [text for _, text in trust.coded_cautions(view)] if view else []
    paragraphs = answer.answer(view).paragraphs if view and in_full else []
    outcome = fit.outcome
    notes = tuple(note for note in outcome.notes if note not in cautions)
    stem = outcome.file_stem(position)
    return Entry(
        str(outcome.value), stem, view is not None, outcome.reasons, paragraphs, cautions, notes
    )


def overview_content(record: AnalysisRecord) -> dict[str, Any]:
    """Fits are visited in turn and let go, however many there are."""
    analysis, count = record.analysis, len(record.verification["fits"])
    by = " / ".join(titled(analysis, column) for column in analysis.by)
    in_full = count * _ENTRY_BYTES < BUDGET / 2
    entries, summaries, groups, leads = [], _Stack(1), _Stack(2), _Leads()
    of_focus = _Stack(1)
    total, notes, is_choice = 0, list[str](), False
    for position, (fit, view) in enumerate(views_of(record)):
        entries.append(entry := _entry(position, fit, view, in_full))
        summaries.add([Column(by, [entry.value], TEXT), *_summary(entry, view)])
        if view is None:
            continue
        leads.add(view)
        if analysis.focus:
            columns = _focus(view)
            of_focus.add([Column(by, [entry.value] * len(columns[0].cells), TEXT), *columns])
        notes, is_choice = [f"Estimates are of the {view.headline.name}."], view.is_choice
        if in_full or analysis.baseline:
            total += len(view.groups.units)
            columns = _groups(view, BUDGET / 2 / count)
            groups.add([Column(by, [entry.value] * len(columns[0].cells), TEXT), *columns])
    alone = "Each value is fitted on its own, and borrows nothing from the others."
    verdicts = summaries.table("A verdict for each value", [alone, *notes])
    notes += ["Shown are the extremes of each value; groups.csv has them all."] * (
        groups.length < total
    )
    tables = [verdicts, groups.table("The groups", notes)]
    if analysis.baseline:
        notes = [*notes, "Brackets hold 95% intervals.", *[LOSS_NOTE] * is_choice]
        tables = [groups.table("Scorecard", notes), verdicts]
    if analysis.focus and of_focus.length:
        tables.insert(0, of_focus.table(f"The effect of {called(analysis, analysis.focus)}", []))
    found = {"by": by, "entries": entries, "tables": tables, "in_full": in_full}
    return found | {"leads": leads.sentences()}
