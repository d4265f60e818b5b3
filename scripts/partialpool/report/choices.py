"""Sentences for a decision: which group leads, and how groups stand to a baseline or threshold."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from partialpool.figures.baseline import CLEAR, AgainstBaseline
from partialpool.figures.scales import chance, decimals_for, number
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, listed, quoted, tally


def _largest(by_unit: pd.Series[Any]) -> int:
    return cast(int, by_unit.idxmax())


def loss_texts(view: FitView, losses: Iterable[float]) -> list[str]:
    """Bare. A loss too slight for any estimate to show is given as less than that."""
    scale = view.headline.scale.of_spreads
    width = np.median(np.ptp(view.pooled(view.headline), axis=0))
    decimals = 3 if scale.is_ratio else 1 + decimals_for(width * scale.factor)
    least = 10.0**-decimals / scale.factor
    slight = f"<{number(scale.shown(least), decimals)}"
    return [slight if loss < least else scale.rough(loss) for loss in losses]


def threshold_text(view: FitView) -> str:
    threshold, scale = view.analysis.threshold_in_tables, view.headline.scale
    assert threshold is not None
    is_converted = view.analysis.is_log_ratio and view.analysis.threshold_ratio is None
    digits = 3 if is_converted else 12  # otherwise it is shown as the user wrote it
    return f"{scale.shown(threshold):,.{digits}g}{scale.spelled.suffix}".replace("-", "−")


def leader(view: FitView, column: str) -> tuple[int, float]:
    chances = view.rows(view.headline)[column].iloc[view.groups.units]
    return _largest(chances), float(chances.max())


def extreme_sentence(view: FitView, side: str) -> str:
    """`side` is "highest" or "lowest"."""
    unit, probability = leader(view, f"p_{side}")
    label, noun, what = (
        quoted(view.labels[unit]),
        view.groups.noun,
        f"the {side} {view.headline.short}",
    )
    if better := view.analysis.better:
        what = f"the {'best' if better[:3] == side[:3] else 'worst'} ({side}) {view.headline.short}"
    if probability >= 0.5:
        return f"{label} has {what} with probability {chance(probability)}."
    return (
        f"No {noun.one} clearly has {what}: the likeliest, {label}, has a probability of "
        f"{chance(probability)}."
    )


def best(view: FitView) -> Iterator[str]:
    if not view.analysis.better:
        return
    yield extreme_sentence(view, "highest" if view.analysis.better == "higher" else "lowest")
    losses = view.rows(view.headline)["expected_loss"].iloc[view.groups.units]
    if view.is_choice and losses.notna().all():
        label = quoted(view.labels[_largest(-losses)])
        amount = view.headline.scale.of_spreads.with_unit(loss_texts(view, [losses.min()])[0])
        yield (
            f"Choosing {label} has the least expected loss against the true best: "
            f"{amount.replace('<', 'under ')}."
        )


def _clear_sides(above: pd.Series[float]) -> tuple[int, int]:
    return int((above > CLEAR).sum()), int((above < 1 - CLEAR).sum())


def against_baseline(view: FitView) -> Iterator[str]:
    """The leading group against the baseline, and then the others."""
    compared, quantity = AgainstBaseline(view), view.headline
    (unit, *others), baseline = compared.units, compared.baseline
    verb, label = "beats" if view.analysis.better else "is above", quoted(view.labels[unit])
    probability, reference = compared.chance[unit], quoted(view.labels[baseline])
    if compared.sides[unit] > 0:
        yield f"{label} {verb} the baseline, {reference}, with probability {chance(probability)}."
    else:
        anyone = f"No {view.groups.noun.one} clearly" if others else f"{label} does not clearly"
        beat = ("beat" if view.analysis.better else "exceed") + "s" * bool(others)
        whose = f"the nearest, {label}, does" if others else "it does"
        yield (
            f"{anyone} {beat} the baseline, {reference}: {whose} with probability "
            f"{chance(probability)}."
        )
    first, *second = filter(None, [compared.lift, compared.difference])
    gaps = [f"a {first.name} of {first.text(unit, '95% interval ')}"]
    gaps += [own.text(unit) for own in second]
    own, base = (
        quantity.scale.text(view.pooled(quantity).middle[at], view.decimals(quantity)[at])
        for at in (unit, baseline)
    )
    yield f"Its {quantity.name} is {own} against {base}: {', or '.join(gaps)}."
    for side, word in compared.words.items():
        if clear := [at for at in others[::side] if compared.sides[at] == side]:
            named = [f"{quoted(view.labels[at])} ({first.middle_text(at)})" for at in clear]
            also = "also " * bool(compared.sides[unit] == side)
            yield f"{capital(also + 'clearly')} {word} than the baseline: {listed(named, 3)}."


def against_threshold(view: FitView) -> Iterator[str]:
    if view.threshold is None:
        return
    above = view.rows(view.headline)["p_above_threshold"].iloc[view.groups.units]
    over, under = _clear_sides(above)
    yield (
        f"Against the threshold of {threshold_text(view)}, {view.groups.noun.are(over)} clearly "
        f"above, {tally(under)} clearly below, and {tally(len(above) - over - under)} could be on "
        "either side."
    )


def pair_sentences(view: FitView) -> list[str]:
    quantity, pooled = view.headline, view.pooled(view.headline)
    first, second = (
        f"{quantity.scale.estimate(pooled.at(unit), lead, view.decimals(quantity)[unit])} for "
        f"{quoted(view.labels[unit])}"
        for unit, lead in zip(view.groups.units, ("95% interval ", ""), strict=True)
    )
    sentences = [capital(f"the {quantity.name} is {first} and {second}.")]
    return sentences if view.analysis.better else [*sentences, extreme_sentence(view, "highest")]
