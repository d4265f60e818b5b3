"""The table of each group's rank, probabilities, differences and expected loss."""

import numpy as np

from partialpool.figures.scales import MISSING, Interval, Scale, chance, two_digits
from partialpool.figures.view import FitView, Level
from partialpool.figures.words import quoted
from partialpool.report import choices
from partialpool.report.group_tables import label_column, units_shown
from partialpool.report.table import Column, Table, written

_JUDGED = {"higher": (" (best)", " (worst)"), "lower": (" (worst)", " (best)"), None: ("", "")}


def _differences(scale: Scale, reference: str, found: Interval) -> Column:
    cells = [
        MISSING
        if np.isnan(found.low[row])
        else f"{scale.bare(found.middle[row], places)} ({scale.span(found.at(row), places)})"
        for row, places in enumerate(scale.common_decimals(found))
    ]
    return Column(f"{'Ratio to' if scale.is_ratio else 'Difference from'} {reference}", cells)


def decision_table(view: FitView, level: Level) -> Table:
    units, notes = units_shown(view, view.headline, level)
    scale, better = view.headline.scale.of_differences, view.analysis.better
    rows = view.rows(view.headline).iloc[units]
    ranks = rows[["rank_q50", "rank_q2.5", "rank_q97.5"]].to_numpy()
    centre = "overall"
    columns = [
        label_column(view, level, units),
        Column("Rank", ["{:,.0f} ({:,.0f} to {:,.0f})".format(*rank) for rank in ranks]),
        written(f"Chance highest{_JUDGED[better][0]}", rows["p_highest"], chance),
        written(f"Chance lowest{_JUDGED[better][1]}", rows["p_lowest"], chance),
        written(f"Chance above {centre}", rows["p_above_population"], chance),
        _differences(scale, centre, choices.difference(rows, "population")),
    ]
    notes.append("Rank 1 is the lowest value. Brackets hold 95% intervals.")
    if scale.suffix:
        notes.append(
            f"Differences{' and losses' * bool(better)} are in{scale.suffix.removeprefix(' in')}."
        )
    if view.analysis.threshold_in_tables is not None:
        heading = f"Chance above {choices.threshold_text(view)}"
        columns.append(written(heading, rows["p_above_threshold"], chance))
    if level is view.groups and (baseline := choices.baseline_unit(view)) is not None:
        verb, name = ("beats", "p_beats_baseline") if better else ("above", "p_above_baseline")
        columns.append(written(f"Chance {verb} baseline", rows[name], chance))
        columns.append(_differences(scale, "baseline", choices.difference(rows, "baseline")))
        notes.append(f"The baseline is {quoted(view.labels[baseline])}.")
    if better:
        columns.append(written("Expected loss", rows["expected_loss"] * scale.factor, two_digits))
        unit = ", as a log ratio" * scale.is_ratio
        notes.append(f"Expected loss is the expected shortfall from the true best{unit}.")
    return Table(f"Ranks and probabilities, by {level.noun.one}", columns, notes, searchable=True)
