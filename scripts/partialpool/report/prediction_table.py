"""Predictions for a typical new group, and for the cases of a `predict` file."""

from typing import Any

import pandas as pd

from partialpool.checks.results import EXPECTED, OBSERVATION
from partialpool.figures.nouns import Noun
from partialpool.figures.scales import PLAIN, amount, median_of, summary_of
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, has_sizes, listed
from partialpool.report.table import PROSE, TEXT, Table, from_rows

_MOST_ROWS = 400


def _of_row(view: FitView, row: pd.Series[Any]) -> FitView:
    """The view of the factor that a row is about."""
    factors = {panel.model.groups.factor: panel for panel in view.panels}
    return factors.get(row.get("factor", ""), view)


def _label(view: FitView, row: pd.Series[Any]) -> str:
    is_outcome = row["parameter"] in (OBSERVATION, EXPECTED)
    if pd.notna(row["case"]):
        levels = [row.get(f"level[{term.factor}]") for term in view.model.terms]
        if is_outcome and all(levels):
            return ", ".join(map(str, levels))
        return " / ".join(filter(None, [row.get("parent"), row["group"]]))
    if is_outcome and view.formula and view.panels[1:]:
        return "A case in new " + listed([noun.many for noun in view.nouns])
    if view.parents and row["level"] == 1:
        return f"A new {view.parents.noun.one}"
    return capital(view.new_level)


def _cells(view: FitView, row: pd.Series[Any]) -> list[str]:
    names, found = view.analysis.names(), median_of(row)
    quantity = next((q for q in view.quantities if q.term.name == row["parameter"]), view.headline)
    what, scale = f"True {quantity.short}", quantity.scale.spelled
    numbers = [scale.text(found.middle, scale.decimals(found)), quantity.span(found)]
    outcome = quantity.short if view.analysis.measure else view.called(names.outcome)
    if row["parameter"] in (OBSERVATION, EXPECTED) and "size" in row:
        size = Noun("row", "rows").counted(round(row["size"]))
        if has_sizes(view.analysis):
            size = f"{amount(row['size'])} {view.called(names.size)}"
        count = "Count" if row["parameter"] == OBSERVATION else "Expected count"
        what = f"{count} of {outcome} in {size}"
        numbers = [PLAIN.text(found.middle, PLAIN.decimals(found)), PLAIN.span(found)]
    elif row["parameter"] in (OBSERVATION, EXPECTED):
        what = f"{'Observed' if row['parameter'] == OBSERVATION else 'Expected'} {outcome}"
    if row["parameter"] == OBSERVATION and ("size" in row or view.categories):
        # The mean, since the median of a single yes or no would say nothing.
        numbers = [amount(summary_of(row).middle), f"{amount(found.low)} to {amount(found.high)}"]
    return [_label(view, row), "" if pd.isna(row["case"]) else str(row["case"]), what, *numbers]


def prediction_table(view: FitView) -> Table | None:
    if view.fit.findings is None:
        return None
    table = view.fit.findings.predictions
    wanted = table["case"].notna() | (table["new_group"] & table.get("new_parent", True))
    shown = [OBSERVATION, *(q.term.name for panel in view.panels for q in panel.quantities)]
    is_expected = table["case"].notna() & (table["parameter"] == EXPECTED)
    table = table[wanted & (table["parameter"].isin(shown) | is_expected)]
    notes = ["An observed value adds chance to the true one. predictions.csv has more."]
    notes += [note for note in view.fit.findings.prediction_notes if "known group" not in note]
    if held_as := view.headline.scale.held_as:
        notes.append(f"Standard errors are on the {held_as} scale.")
    if (table["q2.5"] < view.headline.floor).any():
        notes.append("“Up to” stands for an interval that starts below 0, unlike any of the data.")
    if len(table) > _MOST_ROWS:
        notes.append(f"Shown are the first {_MOST_ROWS} of {len(table):,} rows.")
    headings = {
        "For": TEXT,
        "Case": "",
        "Quantity": PROSE,
        "Estimate": "",
        "95% prediction interval": "",
    }
    rows = (_cells(_of_row(view, row), row) for _, row in table.head(_MOST_ROWS).iterrows())
    return Table("Predictions", from_rows(headings, rows), notes, searchable=len(table) > 12)
