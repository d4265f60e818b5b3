"""The report's opening sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Ints, evenly_spaced
from partialpool.decisions.expected import OE_RATIO
from partialpool.effects.results import MEAN
from partialpool.figures.effects import Effects
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import PERCENT, PLAIN, Interval, Scale, chance, number
from partialpool.figures.shares import shares_of, whole_of
from partialpool.figures.view import FitView, Level, interval_of
from partialpool.figures.words import capital, listed, quoted
from partialpool.report import choices, trust
from partialpool.report.effects import brief_sentence, focus_paragraphs
from partialpool.report.transformations import scoring

_MOST_NAMED = 3
# A spread whose posterior piles up at 0 has a 2.5% quantile of about a twentieth of its median.
_CLEAR_OF_ZERO = 0.25


def _overall_sentence(view: FitView, quantity: Quantity) -> str:
    overall, scale = view.overall(quantity), quantity.scale
    subject = f"Across {view.extent}, the overall" if quantity is view.headline else "The overall"
    sentence = f"{subject} {quantity.name} is {scale.estimate(overall, '95% interval ')}."
    if quantity.null is None or not view.analysis.measure:
        return sentence
    null = scale.text(quantity.null)
    includes_null = overall.low <= quantity.null <= overall.high
    if not view.analysis.compares_arms:
        doubt = (
            "includes {}, so there may be no effect on average" if includes_null else "excludes {}"
        )
        return f"{sentence} That interval {doubt.format(null)}."
    if includes_null:
        return f"{sentence} That interval includes {null}, so the arms may not differ on average."
    side = "higher" if overall.low > quantity.null else "lower"
    return (
        f"{sentence} That interval excludes {null}: on average, the outcome is {side} in the "
        "treated arm than in the control arm."
    )


def _what_estimates_hold_at(view: FitView) -> Iterator[str]:
    own, mixed = (
        [view.called(name) for name, is_trait in view.predictors.items() if is_trait == side]
        for side in (True, False)
    )
    if view.formula:
        mixed += [view.nouns[at].many for at in view.formula.publisher.mix.others]
        own += [view.nouns[at].one for at in view.outer[:1]]
    parts = [f"holds for the whole data's mix of {listed(mixed, 4)}"] * bool(mixed)
    if view.model.by_coefficient and not view.analysis.center:
        parts = [f"{part}, but with numeric predictors at 0" for part in parts]
    parts += [f"includes the effect of its own {listed(own, 4)}"] * bool(own)
    if parts:
        yield f"Each {view.groups.noun.one}'s estimate {', and '.join(parts)}."


def _allowance_for_dispersion(view: FitView) -> Iterator[str]:
    if view.model.dispersed and view.data.se is not None:
        spread, scale = view.parameter("sigma"), view.parameters["sigma"].scale
        size, span = _size_and_span(scale, spread)
        yield (
            f"Estimates within one {view.nouns[-1].one} differ by {size} either way ({span}) "
            "beyond their standard errors, and every interval here allows for that."
        )
    elif view.model.dispersed:
        yield (
            f"Rows of one {view.groups.noun.one} vary more than chance alone would make them, and "
            "every interval here allows for that."
        )


def _against_outside_risks(view: FitView) -> Iterator[str]:
    if not view.analysis.expected:
        return
    rows, ratio = view.rows(view.headline), view.parameter(OE_RATIO)
    yield (
        f"The risks in {view.called(view.analysis.expected)} expect "
        f"{number(rows['expected_outside'].sum(), 1)} of "
        f"{view.called(view.analysis.names().outcome)}, "
        f"and there were {rows['observed'].sum():,.0f}: a ratio of "
        f"{PLAIN.estimate(ratio, '95% interval ')}. The rates here compare the "
        f"{view.groups.noun.many} with each other; the table has each one's ratio to those risks."
    )


def clearly_differ(view: FitView, quantity: Quantity, level: Level) -> bool:
    """By the classical test where it asks just that, since the spread's prior is never at 0."""
    if view.fit.pooling and len(view.quantities) == 1 and view.parents is None and view.leads:
        choice = view.fit.pooling.classical.choice
        if choice is not None:
            return choice == "none"
    spread = view.spread(quantity)
    # A level may stand out by its traits or by what it lies in, with no effect of its own.
    is_own = not (view.formula and (view.moderated or view.outer))
    return bool(
        (is_own and view.standing_out(quantity)[level.units].any())
        or spread.low > _CLEAR_OF_ZERO * spread.middle
    )


def _size_and_span(scale: Scale, found: Interval) -> tuple[str, str]:
    return scale.text(found.middle, scale.decimals(found)), scale.span(found)


def _spread_sentence(view: FitView, quantity: Quantity) -> str:
    """Of the groups, or of the parents if there are any."""
    level, scale = view.levels[0], view.parameters[quantity.term.spread].scale
    size, span = _size_and_span(scale, view.spread(quantity))
    differ = "differ" + f" in {quantity.short}" * (len(view.quantities) > 1)
    if view.outer:
        differ += f" within their {view.nouns[view.outer[0]].many}"
    if view.moderated:
        differ += " beyond what the covariates explain"
    if clearly_differ(view, quantity, level):
        return (
            f"The {level.noun.many} really {differ}, typically by {size} either way "
            f"(standard deviation; 95% interval {span})."
        )
    return (
        f"The data do not show clearly that the {level.noun.many} {differ}. Any true differences "
        f"are estimated at {size} either way (standard deviation; 95% interval {span})."
    )


def _variance_sentences(view: FitView) -> Iterator[str]:
    if shares := shares_of(view):
        parts = [
            f"{PERCENT.estimate(own.found)} {'lies ' * (own is shares[0])}{own.where}"
            for own in shares
        ]
        yield f"Of {whole_of(view)}, {listed(parts)}."


def _category_sentences(view: FitView) -> Iterator[str]:
    if not view.categories:
        return
    parts = [
        f"{quoted(name)} {PERCENT.text(found.middle, PERCENT.decimals(found))}"
        for name, found in zip(
            view.model.categories, map(view.overall, view.categories), strict=True
        )
    ]
    yield f"In that mean, {scoring(view)}. The overall probabilities are: {listed(parts, 9)}."


def _within_sentence(view: FitView, parents: Level) -> str:
    """The root mean square distance of groups from their own parents, draw by draw."""
    assert view.data.parent is not None
    some, quantity = evenly_spaced(view.data.group_count, 300), view.headline
    units = np.concatenate([view.groups.units[some], view.data.parent[some]])
    draws = view.engine.draw_units(view.state, units, np.random.default_rng(view.fit.seed))
    own, centre = np.hsplit(draws[quantity.term.name], 2)
    distance = interval_of(np.sqrt(((own - centre) ** 2).mean(axis=1)))
    size, span = _size_and_span(quantity.scale.of_spreads, distance)
    return (
        f"{capital(view.groups.noun.many)} lie about {size} ({span}) either side of their own "
        f"{parents.noun.one}."
    )


def _named(view: FitView, quantity: Quantity, units: Ints) -> str:
    items = [
        f"{quoted(view.labels[u])} ({view.estimate(quantity, u)})" for u in units[: _MOST_NAMED + 1]
    ]
    return listed([*items, *[""] * (len(units) - len(items))], _MOST_NAMED)


def _standing_out(view: FitView, quantity: Quantity, level: Level) -> Iterator[str]:
    sides, better = view.standing_out(quantity)[level.units], view.analysis.better
    centre = f"the overall {quantity.short}"
    if not sides.any():
        yield f"No {level.noun.one} is clearly above or below {centre}."
    distance = np.nan_to_num(view.rows(quantity)["vs_population_mean"].to_numpy())
    for side, word, direction in ((1, "above", "higher"), (-1, "below", "lower")):
        units = level.units[sides == side]
        if len(units):
            units = units[np.argsort(-side * distance[units], kind="stable")]
            judged = ""
            if better and quantity is view.headline:
                judged = ", which is better" if better == direction else ", which is worse"
            yield (
                f"{level.noun.are(len(units))} clearly {word} {centre}{judged}: "
                f"{_named(view, quantity, units)}."
            )


def _new_group(view: FitView, quantities: Sequence[Quantity]) -> Iterator[str]:
    if view.fit.findings is None or not quantities:
        return
    new = view.new_level + " with average covariates" * view.moderated
    found = [view.new_group(quantity) for quantity in quantities]
    spans = [
        f"a true {quantity.short} of {quantity.span(interval)}{quantity.scale.per}"
        for quantity, interval in zip(quantities, found, strict=True)
        if interval
    ]
    preposition = "For" if view.groups.noun.one == "estimate" else "In"
    yield f"{preposition} {new}, expect {listed(spans)} (95% prediction interval)."
    null = quantities[-1].null
    if (
        view.analysis.measure
        and not view.is_focus(quantities[-1])
        and null is not None
        and found[-1]
        and found[-1].low < null < found[-1].high
    ):
        yield "The effect there could go either way."


def _other_effects(view: FitView, effects: Effects) -> tuple[list[str], list[str]]:
    """Of the groups' traits, for which a meta-regression is run, and then of the other predictors.
    Categories come first, since a treatment is one. A varying slope has its own sentences, but
    under a link those give only a ratio."""
    sloped = {name for q in view.quantities if q.step for name in q.step.columns}
    sloped = set() if view.model.likelihood.ratio_name else sloped
    names = [name for name in effects.predictors if effects.changes(name)]
    names = [name for name in names if name != effects.focus and name not in sloped]
    names.sort(key=lambda name: (not view.predictors.get(name), not effects.of(name, MEAN)))
    said = {name: brief_sentence(view, effects, name) for name in names[:_MOST_NAMED]}
    traits = [said.pop(name) for name in list(said) if view.predictors.get(name)]
    more = f"The table of effects has {len(names) - _MOST_NAMED:,} more."
    return traits, [*said.values(), *[more] * (len(names) > _MOST_NAMED and bool(said))]


def _how_focus_varies(view: FitView, focus: str) -> Iterator[str]:
    assert view.fit.effects
    chances = {
        (own.factor, own.estimand): own.p_increase_in_new_group for own in view.fit.effects.varying
    }
    for panel in view.panels:
        for quantity in filter(panel.is_focus, panel.quantities):
            if quantity.scale.is_ratio and view.model.likelihood.ratio_name:
                found = quantity.scale.estimate(panel.overall(quantity))
                yield f"In a typical {panel.groups.noun.one}, the {quantity.name} is {found}."
            yield _spread_sentence(panel, quantity)
            yield from _new_group(panel, [quantity])
            above = chances[panel.model.lead % len(panel.model.terms), quantity.term.name]
            side, probability = ("a rise", above) if above >= 0.5 else ("a fall", 1 - above)
            yield f"The chance of {side} there is {chance(probability)}."
    noun, name = view.groups.noun, view.called(focus)
    if chances:
        return
    if view.predictors.get(focus):
        yield (
            f"Each {noun.one} has one value of {name}, so this compares different {noun.many}, and "
            "the intervals allow for how much they differ."
        )
    else:
        ratio = view.model.likelihood.ratio_name or "effect"
        yield (
            f"The model gives every {noun.one} the same {ratio}, and so a new one too. If it may "
            f"differ between {noun.many}, let it vary in the model, or its interval is too narrow."
        )


def _focus(view: FitView, effects: Effects) -> list[list[str]]:
    if effects.focus:
        return [*focus_paragraphs(view, effects), list(_how_focus_varies(view, effects.focus))]
    if view.analysis.focus:
        return [[f"These rows cannot show the effect of {view.called(view.analysis.focus)}."]]
    return []


def of_factor(view: FitView) -> list[str]:
    """The paragraphs that open the section of a factor other than the leading one."""
    parts = [
        [
            *(_spread_sentence(view, q) for q in view.quantities[::-1]),
            *_what_estimates_hold_at(view),
        ],
        [*trust.too_narrow(view), *_standing_out(view, view.headline, view.groups)],
        list(_new_group(view, view.quantities)),
    ]
    return [" ".join(part) for part in parts if part]


@dataclass(frozen=True)
class Answer:
    paragraphs: list[str]
    preview: list[str]  # those that the index repeats


def answer(view: FitView) -> Answer:
    """It opens with what the config asks: the focus or the baseline, and else the level."""
    effects = Effects(view)
    focus, (moderators, others) = _focus(view, effects), _other_effects(view, effects)
    # What is said of the focus is not said again, but for the overall value that leads.
    rest = [q for q in view.quantities if not view.is_focus(q)]
    quantities = [view.headline, *(q for q in rest[::-1] if q is not view.headline)]
    level = [_overall_sentence(view, quantities[0]), *_category_sentences(view)]
    level += [_overall_sentence(view, quantity) for quantity in quantities[1:]]
    if (findings := view.fit.findings) and (small := findings.small_studies) and small.flagged:
        side, many = "higher" if small.z > 0 else "lower", view.groups.noun.many
        level.append(f"But small {many} report {side} values than large ones, so it may mislead.")
    level += _allowance_for_dispersion(view)
    level += [*_what_estimates_hold_at(view), *_against_outside_risks(view)]
    spread = [_spread_sentence(view, quantity) for quantity in rest[::-1]]
    spread += [
        _spread_sentence(panel, panel.headline)
        for panel in view.panels[1:]
        if not panel.is_focus(panel.headline)
    ]
    if view.parents:
        spread.append(_within_sentence(view, view.parents))
    standing = [list(_standing_out(view, view.headline, each)) for each in view.levels]
    best, threshold = list(choices.best(view)), list(choices.against_threshold(view))
    shares = list(_variance_sentences(view))
    doubt = trust.too_narrow(view)
    is_pair = len(view.groups.units) == 2  # each is half of the population: compare them directly
    if view.baseline is not None or is_pair:
        compare = choices.pair_sentences if view.baseline is None else choices.against_baseline
        preview = [doubt + list(compare(view)), best]
        standing = [] if is_pair or view.is_choice else standing
        parts = [*preview, threshold, level, moderators, spread, shares, *standing]
    else:
        preview = [level, moderators or spread, best and doubt + standing[-1] + best]
        parts = [
            level,
            moderators,
            spread,
            shares,
            doubt + standing[0],
            *standing[1:],
            best,
            threshold,
        ]
    new = list(_new_group(view, rest))
    if view.data.se is not None:  # a meta-analysis's prediction interval has every level's spread
        inner = [panel for panel in view.panels if view.model.lead in panel.outer]
        new += [text for panel in inner for text in _new_group(panel, [panel.headline])]
    parts = [*focus, *parts, others, new]
    preview = [part for part in focus if part] or preview
    return Answer(*([" ".join(part) for part in each if part] for each in (parts, preview)))
