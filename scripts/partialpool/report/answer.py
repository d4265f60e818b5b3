"""The report's opening sentences."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import Ints, evenly_spaced
from partialpool.decisions.expected import OE_RATIO
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import PLAIN, RATIO, Interval, median_of, number
from partialpool.figures.view import FitView, Level, interval_of
from partialpool.figures.words import capital, contrast, listed, quoted
from partialpool.report import choices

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
    pairs = list(zip(view.data.covariates, view.engine.standard.is_trait[-1], strict=True))
    own, mixed = (
        [*{quoted(c.column): 0 for c, is_trait in pairs if is_trait == side}] for side in (1, 0)
    )
    parts = [f"holds for the whole data's mix of {listed(mixed, 4)}"] * bool(mixed)
    if view.model.by_coefficient and not view.analysis.center:
        parts = [f"{part}, but with numeric predictors at 0" for part in parts]
    parts += [f"includes the effect of its own {listed(own, 4)}"] * bool(own)
    if parts:
        yield f"Each {view.groups.noun.one}'s estimate {', and '.join(parts)}."


def _allowance_for_dispersion(view: FitView) -> Iterator[str]:
    if view.model.dispersed:
        yield (
            f"Rows of one {view.groups.noun.one} vary more than chance alone would make them, and "
            "every interval here allows for that."
        )


def _against_outside_risks(view: FitView) -> Iterator[str]:
    if not view.analysis.expected:
        return
    rows, ratio = view.rows(view.headline), view.parameter(OE_RATIO)
    yield (
        f"The risks in {quoted(view.analysis.expected)} expect "
        f"{number(rows['expected_outside'].sum(), 1)} of {quoted(view.analysis.names().outcome)}, "
        f"and there were {rows['observed'].sum():,.0f}: a ratio of "
        f"{PLAIN.estimate(ratio, '95% interval ')}. The rates here compare the "
        f"{view.groups.noun.many} with each other; the table has each one's ratio to those risks."
    )


def clearly_differ(view: FitView, quantity: Quantity, level: Level) -> bool:
    """By the classical test where it asks just that, since the spread's prior is never at 0."""
    if view.fit.pooling and len(view.quantities) == 1 and view.parents is None:
        choice = view.fit.pooling.classical.choice
        if choice is not None:
            return choice == "none"
    spread = view.spread(quantity)
    return bool(
        view.standing_out(quantity)[level.units].any()
        or spread.low > _CLEAR_OF_ZERO * spread.middle
    )


def _spread_words(view: FitView, quantity: Quantity) -> tuple[str, str]:
    """The sd between groups, or between parents if there are any, and its interval."""
    spread = view.spread(quantity)
    likelihood = view.model.likelihood
    is_of_logarithms = view.model.has_normal_effects and likelihood.ratio_name
    if is_of_logarithms or quantity.scale.is_ratio:
        odds = " in the odds" * likelihood.has_trials
        decimals = max(RATIO.decimals(spread), 1 + (spread.middle < 0.3))
        return f"a factor of {RATIO.bare(spread.middle, decimals)}{odds}", RATIO.span(
            spread, decimals
        )
    return _sd_words(quantity, spread)


def _sd_words(quantity: Quantity, sd: Interval) -> tuple[str, str]:
    scale = quantity.scale.of_differences
    # A far upper limit must not round the estimate away.
    decimals = scale.decimals(sd._replace(high=min(sd.high, sd.low + 3 * sd.middle)))
    return scale.text(sd.middle, decimals), scale.span(sd, decimals)


def _spread_sentence(view: FitView, quantity: Quantity) -> str:
    level, (size, span) = view.levels[0], _spread_words(view, quantity)
    differ = "differ" + f" in {quantity.short}" * (len(view.quantities) > 1)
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


def _within_sentence(view: FitView, parents: Level) -> str:
    """The root mean square distance of groups from their own parents, draw by draw."""
    assert view.data.parent is not None
    some, quantity = evenly_spaced(view.data.group_count, 300), view.headline
    units = np.concatenate([view.groups.units[some], view.data.parent[some]])
    draws = view.engine.draw_units(view.state, units, np.random.default_rng(view.fit.seed))
    own, centre = np.hsplit(draws[quantity.term.name], 2)
    size, span = _sd_words(quantity, interval_of(np.sqrt(((own - centre) ** 2).mean(axis=1))))
    return (
        f"{capital(view.groups.noun.many)} lie about {size} ({span}) either side of their own "
        f"{parents.noun.one}."
    )


def _named(view: FitView, quantity: Quantity, units: Ints) -> str:
    pooled, scale = view.pooled(quantity), quantity.scale
    items = [
        f"{quoted(view.labels[u])} ({scale.text(pooled.middle[u], scale.decimals(pooled.at(u)))})"
        for u in units[: _MOST_NAMED + 1]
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


def _new_group(view: FitView) -> Iterator[str]:
    if view.fit.findings is None:
        return
    new = f"a new {view.groups.noun.one}"
    if view.parents:
        new += f" in a new {view.parents.noun.one}"
    if view.data.covariates and view.moderated:
        new += " with average covariates"
    found = [median_of(view.fit.findings.new_group(q.term.name)) for q in view.quantities]
    spans = [
        f"a true {quantity.short} of {quantity.scale.span(interval)}"
        for quantity, interval in zip(view.quantities, found, strict=True)
    ]
    yield f"In {new}, expect {listed(spans)} (95% prediction interval)."
    null = view.headline.null
    if view.analysis.measure and null is not None and found[-1].low < null < found[-1].high:
        yield "The effect there could go either way."


def _coefficients(view: FitView) -> Iterator[str]:
    """A meta-regression is run for its moderators, so they belong in the answer."""
    scale, likelihood = view.headline.scale.of_differences, view.model.likelihood
    scale = RATIO if likelihood.ratio_name else scale
    subject = "odds" if likelihood.has_trials else view.quantities[0].short
    traits = np.flatnonzero(view.engine.standard.is_trait[-1])
    for covariate in (view.data.covariates[position] for position in traits[:3]):
        effect = view.parameter(f"coef[{covariate.name}]")
        cause = f"Each unit more of {quoted(covariate.column)}"
        if covariate.level is not None:
            cause = f"In {quoted(covariate.column)}, {contrast(covariate)}"
        verb = "multiplies" if scale.is_ratio else "changes"
        doubt = ", so it may have no effect" * bool(effect.low <= 0 <= effect.high)
        yield f"{cause} {verb} the {subject} by {scale.estimate(effect)}{doubt}."


def answer(view: FitView) -> list[str]:
    """Paragraphs: the level, the spread, who stands out, the choice, and a new group."""
    quantities = view.quantities[::-1]
    level = [_overall_sentence(view, quantity) for quantity in quantities]
    level += _allowance_for_dispersion(view)
    level += [*_what_estimates_hold_at(view), *_against_outside_risks(view)]
    spread = [_spread_sentence(view, quantity) for quantity in quantities]
    if view.parents:
        spread.append(_within_sentence(view, view.parents))
    standing = [_standing_out(view, view.headline, each) for each in view.levels]
    paragraphs = [level, _coefficients(view), spread, *standing, *choices.paragraphs(view)]
    if len(view.groups.units) == 2:  # each is half of the population, so compare them directly
        paragraphs = [choices.pair_sentences(view), *choices.paragraphs(view), level + spread]
    return [text for part in [*paragraphs, _new_group(view)] if (text := " ".join(part))]
