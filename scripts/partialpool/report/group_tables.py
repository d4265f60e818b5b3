"""The tables of groups' estimates."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Ints
from partialpool.figures.quantities import Quantity, is_adjusted
from partialpool.figures.scales import PERCENT, PLAIN, RATIO, Interval, Scale, amount, number
from partialpool.figures.view import FitView, Level, extremes
from partialpool.figures.words import capital, has_sizes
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
    tables = len(view.quantities) + 1 + len(view.categories) / 5 + (view.baseline is not None)
    share = len(level.units) / sum(len(panel.labels) for panel in view.panels) / tables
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
        size = view.titled(names.size) if has_sizes(view.analysis) else "Rows"
        yield written(size, view.totals(data.size)[units], amount)
        yield written(view.titled(names.outcome), view.totals(data.outcome)[units], amount)
    elif (arms := data.arms) is not None:
        for arm, events, trials in zip(
            ("Treated", "Control"), arms.events, arms.trials, strict=True
        ):
            pairs = zip(view.totals(events)[units], view.totals(trials)[units], strict=True)
            yield Column(f"{arm} events", [f"{amount(y)} of {amount(n)}" for y, n in pairs])
    elif data.se is None or data.group_count < data.row_count:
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
    ]
    if is_compared := not view.formula or np.isfinite(view.raw(quantity).middle).any():
        columns.append(Column("Own data alone", [scale.text(*pair) for pair in raw]))
        columns.append(written("Shrinkage", shrinkage, lambda share: PERCENT.text(share, 0)))
    columns += _data_columns(view, units)
    typical = f"a typical {level.noun.one}"
    above = (
        f"its {view.parents.noun.one}"
        if view.parents and level is view.groups
        else "the population"
    )
    if view.outer:
        above = f"its {view.nouns[view.outer[0]].one}"
    notes += [f"Shrinkage is the weight of {above} in the pooled estimate."] * bool(is_compared)
    title = f"{capital(quantity.name)}, by {level.noun.one}"
    if quantity is not view.headline:
        return Table(title, columns, notes, searchable=True)
    adjustment = view.fit.pooling.adjustment if view.fit.pooling and view.leads else None
    if adjustment is not None and is_adjusted(view.engine):
        expected = adjustment["expected"].iloc[units]
        columns.append(written("Expected", expected, lambda count: number(count, 1)))
        notes.append(f"Expected is the count that {typical} would have on the same cases.")
    rows = rows.dropna(axis=1, how="all")  # other factors and quantities have other columns
    if "expected_outside" in rows:
        heading = f"Expected by {view.titled(str(view.analysis.expected))}"
        columns.append(written(heading, rows["expected_outside"], lambda count: number(count, 1)))
    ratio = view.model.likelihood.ratio_name or ""
    stem = ratio.replace(" ", "_")
    if "oe_ratio_q50" in rows and (view.analysis.expected or f"{stem}_q50" not in rows):
        ratios = rows[[f"oe_ratio_{q}" for q in ("q50", "q2.5", "q97.5")]].to_numpy().T
        columns.append(bracketed("Ratio to expected", PLAIN, Interval(*ratios)))
        notes.append("The ratio to the last expected count is pooled, like the estimate.")
    elif f"{stem}_q50" in rows:
        ratios = np.log(rows[[f"{stem}_{q}" for q in ("q50", "q2.5", "q97.5")]].to_numpy().T)
        columns.append(bracketed(capital(ratio), RATIO, Interval(*ratios)))
        kind = " of the same kind" * view.moderated
        kind += f" in its {view.nouns[view.outer[0]].one}" if view.outer else ""
        notes.append(f"{capital(ratio)}s are against {typical}{kind}.")
    return Table(title, columns, notes, searchable=True)


def category_table(view: FitView) -> Table:
    units, notes = units_shown(view, view.headline, view.groups)
    columns = [label_column(view, view.groups, units)]
    for quantity, name in zip(view.categories, view.model.categories, strict=True):
        columns.append(bracketed(name, Scale(100), view.pooled(quantity).at(units)))
    notes.append("In percent. Brackets hold 95% intervals.")
    title = f"Probability of each category, by {view.groups.noun.one}"
    return Table(title, columns, notes, searchable=True)
