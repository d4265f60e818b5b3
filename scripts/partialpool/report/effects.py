"""The predictors' effects, in sentences and in tables."""

from collections.abc import Iterator
from itertools import groupby

from partialpool.effects.results import DIFFERENCE, JOINT_TEST, MEAN, RATIO, SLOPE
from partialpool.figures.effects import Effect, Effects
from partialpool.figures.predictors import Step, column_words
from partialpool.figures.scales import chance, stated_p
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, listed, quoted
from partialpool.model.priors.centring import constant_columns
from partialpool.report.table import PROSE, TEXT, Table, from_rows

_MOST_NAMED, _MOST_ROWS = 4, 1500
_LEVEL = 0.05  # of a joint test
_INTERVAL = "95% interval "


def _subject(effects: Effects) -> str:
    return effects.outcome.name.removeprefix("adjusted ")


def _short(effects: Effects) -> str:
    """A measurement's "mean" says nothing of what was measured, while a ratio's name says all, and
    so does a rate whose numbers carry their unit."""
    outcome = effects.outcome
    return outcome.short if outcome.null is not None or outcome.scale.per else _subject(effects)


def brief_sentence(view: FitView, effects: Effects, predictor: str, lead: str = "") -> str:
    """`lead` opens the first bracket. Under a log link, categories are compared by their ratios."""
    likelihood, rows = view.model.likelihood, effects.changes(predictor)
    if likelihood.support == "positive":
        rows = effects.of(predictor, RATIO) or rows
    (first, *others), name = rows, view.called(predictor)
    verb = "multiplies" if first.scale.is_ratio else "changes"
    cause = f"In {name}, {first.change}"
    if first.parameter == SLOPE:
        cause = f"Each unit more of {name}"
    parts = [f"{cause} {verb} the {_short(effects)} by {first.text(lead)}"]
    parts += [f"{quoted(row.level)} {verb} it by {row.text()}" for row in others]
    may_bend = first.parameter == SLOPE and bool(likelihood.ratio_name or view.formula)
    doubt = not any(row.is_clear for row in rows)
    if test := effects.joint_test(predictor):
        doubt = test.p_value > _LEVEL
    ending = " on average" * may_bend + ", so it may have no effect" * doubt
    return f"{listed(parts, _MOST_NAMED)}{ending}."


def _link_ratio(view: FitView, row: Effect) -> Iterator[str]:
    """The coefficient's own ratio, if that is the whole effect and is not said elsewhere."""
    ratio, coding = view.model.likelihood.ratio_name, view.data.coding
    if not ratio or (ratio != "odds ratio" and row.parameter != SLOPE):
        return
    if any(map(view.is_focus, (q for panel in view.panels for q in panel.quantities))):
        return
    if coding:
        columns = (
            {name for at in column.variables for name in coding.variables[at].expression.columns}
            for column in coding.fixed
        )
        if sum(row.predictor in own for own in columns) > 1:
            return
    for column, each in ((f"{row.predictor}={row.level}", ""), (row.predictor, " per unit")):
        if (name := view.model.coefficient_name(column)) in view.engine.population:
            found = view.parameters[name].scale.estimate(view.parameter(name))
            yield f"The {ratio}{each} is {found}."


def _where(view: FitView, row: Effect) -> str:
    assert row.held
    return f"{view.called(row.held[0])} is {quoted(row.held[1])}"


def _by_held(view: FitView, start: str, rows: list[Effect]) -> Iterator[str]:
    """A sentence for each predictor that these rows hold."""
    for _, same in groupby(rows, lambda row: row.held and row.held[0]):
        first, *others = same
        parts = [f"{first.text()} where {_where(view, first)}"]
        parts += [f"{row.text()} where it is {quoted(row.held[1])}" for row in others if row.held]
        yield f"{start} {listed(parts, _MOST_NAMED + 1)}."


def focus_paragraphs(view: FitView, effects: Effects) -> Iterator[list[str]]:
    """The average effect, and then how it depends on the other predictors."""
    focus, subject = str(effects.focus), _short(effects)
    rows, means = effects.changes(focus), effects.of(focus, MEAN)
    said = [brief_sentence(view, effects, focus, _INTERVAL)] if rows else []
    if len(means) == 2:
        kind = "ratio" if rows[0].scale.is_ratio else "difference"
        gaps = [f"a {kind} of {rows[0].text(_INTERVAL)}"]
        gaps += [f"a ratio of {row.text()}" for row in effects.of(focus, RATIO)]
        said = [
            f"With {view.called(focus)} {rows[0].change}, the {subject} is {means[1].middle} "
            f"against {means[0].middle}: {', or '.join(gaps)}."
        ]
    elif means:
        parts = [f"{row.middle} with {quoted(row.level)}" for row in means]
        said.append(f"The {effects.outcome.short} is {listed(parts, _MOST_NAMED + 1)}.")
    if len(rows) == 1:
        above = rows[0].p_increase
        said += _link_ratio(view, rows[0])
        side, probability = ("a rise", above) if above >= 0.5 else ("a fall", 1 - above)
        said.append(f"The change is {side} with probability {chance(probability)}.")
    if test := effects.joint_test(focus):
        finds = "finds" if test.p_value <= _LEVEL else "does not find"
        said.append(f"A joint test {finds} that the categories differ ({stated_p(test.p_value)}).")
    yield said
    within: list[str] = []
    if len(rows) == 1:
        within += _by_held(view, "The effect is", effects.changes(focus, held=True))
    for other in effects.predictors:
        slopes = effects.of(other, SLOPE, held=True)
        own = [row for row in slopes if row.held and row.held[0] == focus]
        verb = "multiplies" if own and own[0].scale.is_ratio else "changes"
        within += _by_held(
            view, f"Each unit more of {view.called(other)} {verb} the {_short(effects)} by", own
        )
    yield within


def _quantity(effects: Effects, row: Effect) -> str:
    joint = "of" if row.scale.is_ratio else "in"
    of = f" {joint} the probability of {quoted(row.category)}" if row.category else ""
    if row.parameter == MEAN:
        what = f"probability of {quoted(row.category)}" if row.category else effects.outcome.short
        return f"{what} with {quoted(row.level)}"
    if row.parameter == JOINT_TEST:
        return "joint test of no differences"
    kind = "difference" if row.parameter == DIFFERENCE else "change"
    return f"{'ratio' if row.scale.is_ratio else kind}{of} for {row.change}"


def _table(
    view: FitView, effects: Effects, rows: list[Effect], title: str, notes: list[str]
) -> Table:
    cells = []
    for row in rows[:_MOST_ROWS]:
        numbers = [row.middle, row.scale.span(row.found), chance(row.p_increase)]
        if row.parameter == JOINT_TEST:
            numbers = [stated_p(row.p_value), "", ""]
        elif row.parameter == MEAN:
            numbers[-1] = ""
        # One column names the row, since that one stays in sight on a phone.
        held = f", where {view.titled(row.held[0])} = {row.held[1]}" if row.held else ""
        cells.append([f"{view.titled(row.predictor)}: {_quantity(effects, row)}{held}", *numbers])
    headings = {"Effect": PROSE}
    headings |= dict.fromkeys(("Estimate", "95% interval", "Chance of a rise"), "")
    if len(rows) > _MOST_ROWS:
        notes = [*notes, f"Shown are the first {_MOST_ROWS:,} rows of effects.csv's {len(rows):,}."]
    return Table(title, from_rows(headings, cells), notes, searchable=len(cells) > 20)


def _coefficients(view: FitView) -> Iterator[tuple[str, str, str]]:
    """Each one's column of the design, its predictors, and the change that it is the effect of."""
    analysis, coding = view.analysis, view.data.coding
    for own in view.data.covariates:
        step = Step(own.column, (), own.level, own.reference)
        yield (
            own.name,
            view.titled(own.column),
            step.words(analysis) if own.level else "one unit more",
        )
    if coding is None:
        return
    levels = constant_columns(coding, coding.fixed)
    for column in (own for at, own in enumerate(coding.fixed) if at not in levels):
        variables = [coding.variables[at] for at in column.variables]
        change = column_words(analysis, coding, column)
        if len(variables) == 1 and (names := variables[0].levels):
            change = f"{quoted(names[column.parts[0][1]])} in place of {quoted(names[0])}"
        elif column.name == variables[0].name:
            change = "one unit more"
        yield column.name, " × ".join(view.titled(own.name) for own in variables), change


def _ratios(view: FitView, ratio: str) -> Table:
    rows = []
    for column, predictors, change in _coefficients(view):
        name = view.model.coefficient_name(column) if view.formula else f"coef[{column}]"
        found, scale = view.parameter(name), view.parameters[name].scale
        rows.append(
            [predictors, change, scale.text(found.middle, scale.decimals(found)), scale.span(found)]
        )
    headings = {"Covariate": TEXT, "For": TEXT, capital(ratio): "", "95% interval": ""}
    notes = ["Each is with the others held fixed."] * (len(rows) > 1)
    if view.data.coding and any(own.parts[1:] for own in view.data.coding.fixed):
        notes.append(
            "One that interacts holds where its partner is 0, or in its reference category."
        )
    return Table(f"The coefficients, as {ratio}s", from_rows(headings, rows), notes, len(rows) > 20)


def effect_tables(view: FitView) -> list[Table]:
    effects = Effects(view)
    rows = sorted(effects.rows, key=lambda row: effects.predictors.index(row.predictor))
    note = (
        f"Posterior medians, for a typical {view.groups.noun.one}, and averaged over the data's "
        "rows with the other predictors as they are."
    )
    of_mean, of_categories = ([row for row in rows if bool(row.category) == own] for own in (0, 1))
    tables = [
        _table(view, effects, of_mean, f"Effects on the {_subject(effects)}", [note]),
        _table(view, effects, of_categories, "Effects on each category", []),
    ]
    if ratio := view.model.likelihood.ratio_name:
        tables.append(_ratios(view, ratio))
    return [table for table in tables if len(table)]
