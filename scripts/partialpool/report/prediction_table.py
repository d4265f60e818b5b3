"""Predictions for a typical new group, and for the cases of a `predict` file."""

from typing import Any

import pandas as pd

from partialpool.checks.results import OBSERVATION
from partialpool.figures.nouns import Noun
from partialpool.figures.scales import amount, median_of, summary_of
from partialpool.figures.view import FitView
from partialpool.report.table import PROSE, TEXT, Table, from_rows

_MOST_ROWS = 400


def _cells(view: FitView, row: "pd.Series[Any]") -> list[str]:
    names, found = view.analysis.names(), median_of(row)
    quantity = next((q for q in view.quantities if q.term.name == row["parameter"]), view.headline)
    what, scale = f"True {quantity.short}", quantity.scale.spelled
    numbers = [scale.text(found.middle, scale.decimals(found)), quantity.span(found)]
    if row["parameter"] == OBSERVATION and "size" in row:
        size = Noun("row", "rows").counted(round(row["size"]))
        if view.analysis.size_column or view.analysis.simulate:
            size = f"{amount(row['size'])} {view.called(names.size)}"
        what = f"Count of {view.called(names.outcome)} in {size}"
        # The mean, since the median of a single yes or no would say nothing.
        numbers = [amount(summary_of(row).middle), f"{amount(found.low)} to {amount(found.high)}"]
    elif row["parameter"] == OBSERVATION:
        what = f"Observed {quantity.short if view.analysis.measure else view.called(names.outcome)}"
    label = " / ".join(filter(None, [row.get("parent"), row["group"]]))
    if pd.isna(row["case"]):
        level = view.parents if view.parents and row["level"] == 1 else view.groups
        label = f"A new {level.noun.one}"
        label += f" in a new {view.parents.noun.one}" if view.parents and row["level"] > 1 else ""
    return [label, "" if pd.isna(row["case"]) else str(row["case"]), what, *numbers]


def prediction_table(view: FitView) -> Table | None:
    if view.fit.findings is None:
        return None
    table = view.fit.findings.predictions
    wanted = table["case"].notna() | (table["new_group"] & table.get("new_parent", True))
    table = table[
        wanted & table["parameter"].isin([OBSERVATION, *(q.term.name for q in view.quantities)])
    ]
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
    rows = (_cells(view, row) for _, row in table.head(_MOST_ROWS).iterrows())
    return Table("Predictions", from_rows(headings, rows), notes, searchable=len(table) > 12)
