"""The tables of each group's rank and probabilities, and of its standing against the baseline."""

from collections.abc import Iterator

from partialpool.arrays import Ints
from partialpool.figures.baseline import AgainstBaseline
from partialpool.figures.scales import Interval, chance
from partialpool.figures.view import FitView, Level
from partialpool.figures.words import capital, quoted
from partialpool.report import choices
from partialpool.report.group_tables import label_column, units_shown
from partialpool.report.table import TEXT, Column, Table, bracketed, written

_JUDGED = {"higher": (" (best)", " (worst)"), "lower": (" (worst)", " (best)"), None: ("", "")}
LOSS_NOTE = "Expected loss is what choosing it gives up, on average, against the true best."


def _losses(view: FitView, units: Ints) -> Iterator[Column]:
    if view.is_choice:
        losses = view.rows(view.headline)["expected_loss"].to_numpy()[units]
        heading = view.headline.scale.of_spreads.headed("Expected loss")
        yield Column(heading, choices.loss_texts(view, losses))


def baseline_columns(view: FitView, units: Ints) -> list[Column]:
    """Blank in the baseline's own row, but for its estimate and its loss."""
    compared, quantity = AgainstBaseline(view), view.headline
    estimates = [view.estimate(quantity, unit) for unit in units]
    columns = [label_column(view, view.groups, units), Column(capital(quantity.short), estimates)]
    for contrast in filter(None, [compared.lift, compared.difference]):
        heading = capital(contrast.name)
        heading = heading if contrast is compared.lift else contrast.scale.headed(heading)
        columns.append(Column(heading, [contrast.cell(unit) for unit in units]))
    verb = "beats" if view.analysis.better else "above"
    columns.append(written(f"Chance {verb} baseline", compared.chance[units], chance))
    sides = {side: f"clearly {word}" for side, word in compared.words.items()}
    results = [
        "baseline" if unit == view.baseline else sides.get(compared.sides[unit], "not clear")
        for unit in units
    ]
    return [*columns, *_losses(view, units), Column("Result", results, TEXT)]


def baseline_table(view: FitView) -> Table:
    assert view.baseline is not None
    units, notes = units_shown(view, view.headline, view.groups)
    notes.append(f"The baseline is {quoted(view.labels[view.baseline])}.")
    notes += ["Brackets hold 95% intervals.", *[LOSS_NOTE] * view.is_choice]
    title = f"Each {view.groups.noun.one} against the baseline"
    return Table(title, baseline_columns(view, view.best_first(units)), notes, len(units) > 12)


def decision_table(view: FitView, level: Level) -> Table:
    units, notes = units_shown(view, view.headline, level)
    units, better = view.best_first(units), view.analysis.better
    scale, rows = view.headline.scale.of_differences, view.rows(view.headline).iloc[units]
    ranks = zip(*view.ranks(units), strict=True)
    gaps = Interval(*(rows[f"vs_population_{q}"].to_numpy() for q in ("mean", "q2.5", "q97.5")))
    columns = [
        label_column(view, level, units),
        Column("Rank", ["{:,.0f} ({:,.0f} to {:,.0f})".format(*rank) for rank in ranks]),
        written(f"Chance highest{_JUDGED[better][0]}", rows["p_highest"], chance),
        written(f"Chance lowest{_JUDGED[better][1]}", rows["p_lowest"], chance),
        written("Chance above overall", rows["p_above_population"], chance),
        bracketed("Ratio to overall" if scale.is_ratio else "Difference from overall", scale, gaps),
    ]
    notes.append(f"Rank 1 is the {'best' if better else 'lowest'}. Brackets hold 95% intervals.")
    if view.threshold is not None:
        heading = f"Chance above {choices.threshold_text(view)}"
        columns.append(written(heading, rows["p_above_threshold"], chance))
    if view.is_choice and view.baseline is None and level is view.groups:
        columns += _losses(view, units)
        notes.append(LOSS_NOTE)
    return Table(f"Ranks and probabilities, by {level.noun.one}", columns, notes, searchable=True)
