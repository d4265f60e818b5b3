"""The tables of groups' estimates."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Ints
from partialpool.figures.quantities import Quantity, is_adjusted
from partialpool.figures.scales import PERCENT, PLAIN, RATIO, Interval, amount, number
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital
from partialpool.report.table import TEXT, Column, Table, bracketed, estimate_columns, written

BUDGET = 3_400_000  # bytes for all such tables of a page, which keeps it to about 5 MB
_ROW_BYTES = 230  # besides the label
_MOST_EXTREMES = 1000
_LONGEST_LABEL = 300


def affordable_rows(labels: list[str], budget: float) -> int:
    """All the rows if they fit, and otherwise an even number of extremes."""
    escapes = sum(map("".join(labels).count, "<>&'\""))
    size = sum(len(label[:_LONGEST_LABEL].encode()) + _ROW_BYTES for label in labels) + 4 * escapes
    if size <= budget:
        return len(labels)
    return max(2, min(_MOST_EXTREMES, int(len(labels) * budget / size)) // 2 * 2)


def units_shown(view: FitView, quantity: Quantity, level: Level) -> tuple[Ints, list[str]]:
    """From the highest down, and a note if some are left out."""
    share = (
        len(level.units)
        / len(view.labels)
        / (len(view.quantities) + 1 + (view.baseline is not None))
    )
    most = affordable_rows([view.labels[unit] for unit in level.units], BUDGET * share)
    units = extremes(level.units, view.pooled(quantity).middle, most)
    note = (
        f"Shown are the {most // 2:,} highest and {most // 2:,} lowest of "
        f"{level.noun.counted(len(level.units))}; groups.csv has them all."
    )
    return units, [note] * (len(units) < len(level.units))


def label_column(view: FitView, level: Level, units: Ints) -> Column:
    heading = level.heading
    if view.parents and level is view.groups:
        heading = f"{view.parents.heading} / {heading}"
    labels = (view.labels[unit] for unit in units)
    cells = [
        text if len(text) <= _LONGEST_LABEL else f"{text[:_LONGEST_LABEL]}…" for text in labels
    ]
    return Column(heading, cells, TEXT)


def _data_columns(view: FitView, units: Ints) -> Iterator[Column]:
    names, data = view.analysis.names(), view.data
    if view.model.likelihood.is_count:
        size = (
            view.titled(names.size)
            if view.analysis.size_column or view.analysis.simulate
            else "Rows"
        )
        yield written(size, view.totals(data.size)[units], amount)
        yield written(view.titled(names.outcome), view.totals(data.outcome)[units], amount)
    elif (arms := data.arms) is not None:
        for arm, events, trials in zip(
            ("Treated", "Control"), arms.events, arms.trials, strict=True
        ):
            pairs = zip(view.totals(events)[units], view.totals(trials)[units], strict=True)
            yield Column(f"{arm} events", [f"{amount(y)} of {amount(n)}" for y, n in pairs])
    elif data.se is None:
        yield written("Rows", view.totals(data.size)[units], amount)


def estimate_table(view: FitView, quantity: Quantity, level: Level) -> Table:
    (units, notes), scale = units_shown(view, quantity, level), quantity.scale
    pooled, rows = view.pooled(quantity).at(units), view.rows(quantity).iloc[units]
    decimals = view.decimals(quantity)[units]
    raw = zip(view.raw(quantity).middle[units], decimals, strict=True)
    shrinkage = view.method_rows(quantity, "hierarchical")["shrinkage"].iloc[units]
    columns = [
        label_column(view, level, units),
        *estimate_columns("Pooled estimate", scale, pooled, decimals),
        Column("Stands out", list(rows["stands_out"]), TEXT),
        Column("Own data alone", [scale.text(*pair) for pair in raw]),
        written("Shrinkage", shrinkage, lambda share: PERCENT.text(share, 0)),
        *_data_columns(view, units),
    ]
    typical = f"a typical {level.noun.one}"
    above = (
        f"its {view.parents.noun.one}"
        if view.parents and level is view.groups
        else "the population"
    )
    notes.append(f"Shrinkage is the weight of {above} in the pooled estimate.")
    adjustment = view.fit.pooling.adjustment if view.fit.pooling else None
    if adjustment is not None and is_adjusted(view.engine):
        expected = adjustment["expected"].iloc[units]
        columns.append(written("Expected", expected, lambda count: number(count, 1)))
        notes.append(f"Expected is the count that {typical} would have on the same cases.")
    if "expected_outside" in rows:
        heading = f"Expected by {view.titled(str(view.analysis.expected))}"
        columns.append(written(heading, rows["expected_outside"], lambda count: number(count, 1)))
    if "oe_ratio_q50" in rows and (view.analysis.expected or "odds_ratio_q50" not in rows):
        ratios = rows[[f"oe_ratio_{q}" for q in ("q50", "q2.5", "q97.5")]].to_numpy().T
        columns.append(bracketed("Ratio to expected", PLAIN, Interval(*ratios)))
        notes.append("The ratio to the last expected count is pooled, like the estimate.")
    elif "odds_ratio_q50" in rows:
        ratios = np.log(rows[[f"odds_ratio_{q}" for q in ("q50", "q2.5", "q97.5")]].to_numpy().T)
        columns.append(bracketed("Odds ratio", RATIO, Interval(*ratios)))
        notes.append(f"Odds ratios are against {typical}{' of the same kind' * view.moderated}.")
    return Table(f"{capital(quantity.name)}, by {level.noun.one}", columns, notes, searchable=True)
