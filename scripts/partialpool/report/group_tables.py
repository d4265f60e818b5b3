"""The tables with a row for each group."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from partialpool.arrays import Ints
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import MISSING, RATIO, Interval, amount, chance, number, two_digits
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital, quoted
from partialpool.report import choices
from partialpool.report.table import TEXT, Column, Table, common_decimals, estimate_columns

BUDGET = 3_400_000  # bytes for all such tables of a page, which keeps it under 5 MB
_ROW_BYTES = 230  # besides the label
_MOST_EXTREMES = 1000
_LONGEST_LABEL = 300


def affordable_rows(labels: list[str], budget: float) -> int:
    """All the rows if they fit, and otherwise an even number of extremes."""
    escapes = sum(map("".join(labels).count, "<>&'\""))
    size = sum(len(label[:_LONGEST_LABEL].encode()) + _ROW_BYTES for label in labels) + 4 * escapes
    return (
        len(labels)
        if size <= budget
        else max(2, min(_MOST_EXTREMES, int(len(labels) * budget / size)) // 2 * 2)
    )


def _shown(view: FitView, quantity: Quantity, level: Level) -> tuple[Ints, list[str]]:
    share = len(level.units) / len(view.labels) / (len(view.quantities) + 1)
    most = affordable_rows([view.labels[unit] for unit in level.units], BUDGET * share)
    units = extremes(level.units, view.pooled(quantity).middle, most)
    note = f"Shown are the {most // 2:,} highest and {most // 2:,} lowest of {level.noun.counted(len(level.units))}; groups.csv has them all."
    return units, [note] * (len(units) < len(level.units))


def label_column(view: FitView, level: Level, units: Ints) -> Column:
    heading = level.column
    if view.parents and level is view.groups:
        heading = f"{view.parents.column} / {heading}"
    labels = (view.labels[unit] for unit in units)
    cells = [
        text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}…" for text in labels
    ]
    return Column(heading, cells, TEXT)


def _column(heading: str, values: Any, write: Callable[[float], str]) -> Column:
    return Column(heading, [write(value) for value in values])


def _data_columns(view: FitView, units: Ints) -> Iterator[Column]:
    names, data = view.analysis.names(), view.data
    if view.headline.term.support != "real":
        size = names.size if view.analysis.size_column or view.analysis.simulate else "Rows"
        yield _column(size, view.totals(data.size)[units], amount)
        yield _column(names.outcome, view.totals(data.outcome)[units], amount)
    elif data.se is None:
        yield _column("Rows", view.totals(data.size)[units], amount)
    table = view.fit.pooling.adjustment if view.fit.pooling else None
    if table is not None and (data.covariates or data.offset is not None):
        yield _column("Expected", table["expected"].iloc[units], lambda value: number(value, 1))


def estimate_table(view: FitView, quantity: Quantity, level: Level) -> Table:
    (units, notes), scale = _shown(view, quantity, level), quantity.scale
    pooled, rows = view.pooled(quantity).at(units), view.rows(quantity).iloc[units]
    raw = zip(view.raw(quantity).middle[units], common_decimals(scale, pooled), strict=True)
    shrinkage = view.method_rows(quantity, "hierarchical")["shrinkage"].iloc[units]
    columns = [
        label_column(view, level, units),
        *_data_columns(view, units),
        Column("Own data alone", [scale.text(*pair) for pair in raw]),
        *estimate_columns("Pooled estimate", scale, pooled),
        _column(
            "Shrinkage", shrinkage, lambda share: MISSING if np.isnan(share) else f"{share:.0%}"
        ),
    ]
    notes.append("Shrinkage is the weight of the population in the pooled estimate.")
    if "odds_ratio_q50" in rows:
        ratios = np.log(rows[[f"odds_ratio_{q}" for q in ("q50", "q2.5", "q97.5")]].to_numpy().T)
        columns += estimate_columns("Odds ratio", RATIO, Interval(*ratios))
        notes.append(f"Odds ratios are against a typical {level.noun.one}.")
    if any(column.heading == "Expected" for column in columns[3:]):
        notes.append(
            f"Expected is the count that a typical {level.noun.one} would have on the same cases."
        )
    columns.append(Column("Stands out", list(rows["stands_out"]), TEXT))
    return Table(f"{capital(quantity.name)}, by {level.noun.one}", columns, notes, searchable=True)


def _difference_column(view: FitView, heading: str, found: Interval) -> Column:
    scale = view.headline.scale.of_differences
    cells = [
        MISSING
        if np.isnan(found.low[row])
        else f"{scale.bare(found.middle[row], places)} ({scale.span(found.at(row), places)})"
        for row, places in enumerate(common_decimals(scale, found))
    ]
    return Column(f"{'Ratio to' if scale.is_ratio else 'Difference from'} {heading}", cells)


def decision_table(view: FitView, level: Level) -> Table:
    (units, notes), scale = _shown(view, view.headline, level), view.headline.scale
    rows, better = view.rows(view.headline).iloc[units], view.analysis.better
    ranks = rows[["rank_q50", "rank_q2.5", "rank_q97.5"]].to_numpy()
    centre = "its centre" if view.moderated else "overall"
    columns = [
        label_column(view, level, units),
        Column(
            "Rank", [f"{middle:,.0f} ({low:,.0f} to {high:,.0f})" for middle, low, high in ranks]
        ),
        _column(
            "Chance highest" + {"higher": " (best)", "lower": " (worst)"}.get(str(better), ""),
            rows["p_highest"],
            chance,
        ),
        _column(
            "Chance lowest" + {"higher": " (worst)", "lower": " (best)"}.get(str(better), ""),
            rows["p_lowest"],
            chance,
        ),
        _column(f"Chance above {centre}", rows["p_above_population"], chance),
        _difference_column(view, centre, choices.difference(rows, "population")),
    ]
    notes.append("Rank 1 is the lowest value. Brackets hold 95% intervals.")
    if scale.suffix:
        notes.append(f"Differences{' and losses' * bool(better)} are in percentage points.")
    if view.analysis.threshold is not None:
        columns.append(
            _column(
                f"Chance above {choices.threshold_text(view)}", rows["p_above_threshold"], chance
            )
        )
    if level is view.groups and (baseline := choices.baseline_unit(view)) is not None:
        heading, name = ("beats", "p_beats_baseline") if better else ("above", "p_above_baseline")
        columns.append(_column(f"Chance {heading} baseline", rows[name], chance))
        columns.append(_difference_column(view, "baseline", choices.difference(rows, "baseline")))
        notes.append(f"The baseline is {quoted(view.labels[baseline])}.")
    if better:
        losses = rows["expected_loss"] * scale.factor
        columns.append(_column("Expected loss", losses, two_digits))
        unit = ", as a log ratio" * scale.is_ratio
        notes.append(
            f"Expected loss is how far a {level.noun.one} is expected to fall short of the true best{unit}."
        )
    return Table(f"Ranks and probabilities, by {level.noun.one}", columns, notes, searchable=True)
