"""Predictions for a typical new group, and for the cases of a `predict` file."""

from typing import Any

import pandas as pd

from partialpool.checks.results import OBSERVATION
from partialpool.figures.scales import amount, median_of, summary_of
from partialpool.figures.view import FitView
from partialpool.figures.words import Noun, quoted
from partialpool.report.table import TEXT, Table, from_rows

_MOST_ROWS = 400


def _cells(view: FitView, row: "pd.Series[Any]") -> list[str]:
    names, found = view.analysis.names(), median_of(row)
    quantity = next((q for q in view.quantities if q.term.name == row["parameter"]), view.headline)
    what, scale = f"True {quantity.short}", quantity.scale
    numbers = [scale.text(found.middle, scale.decimals(found)), scale.span(found)]
    if row["parameter"] == OBSERVATION and "size" in row:
        size = Noun("row", "rows").counted(round(row["size"]))
        if view.analysis.size_column or view.analysis.simulate:
            size = f"{amount(row['size'])} {quoted(names.size)}"
        what = f"Count of {quoted(names.outcome)} in {size}"
        # The mean, since the median of a single yes or no would say nothing.
        numbers = [amount(summary_of(row).middle), f"{amount(found.low)} to {amount(found.high)}"]
    elif row["parameter"] == OBSERVATION:
        what = f"Observed {quantity.short if view.analysis.measure else quoted(names.outcome)}"
    label = " / ".join(filter(None, [row.get("parent"), row["group"]]))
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
    if len(table) > _MOST_ROWS:
        notes.append(f"Shown are the first {_MOST_ROWS} of {len(table):,} rows.")
    headings = {
        "For": TEXT,
        "Case": "",
        "Quantity": TEXT,
        "Estimate": "",
        "95% prediction interval": "",
    }
    rows = (_cells(view, row) for _, row in table.head(_MOST_ROWS).iterrows())
    return Table("Predictions", from_rows(headings, rows), notes, searchable=len(table) > 12)
