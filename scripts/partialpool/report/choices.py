"""Sentences for a decision: which group leads, and how groups stand to a baseline or threshold."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import pandas as pd

from partialpool.figures.scales import Interval, chance, two_digits
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, quoted, tally

_CLEAR = 0.975  # one side of a 95% interval


def _largest(by_unit: "pd.Series[Any]") -> int:
    return cast(int, by_unit.idxmax())


def difference(rows: pd.DataFrame, reference: str) -> Interval:
    """From the "population" or the "baseline"."""
    return Interval(
        *(rows[f"vs_{reference}_{name}"].to_numpy() for name in ("mean", "q2.5", "q97.5"))
    )


def baseline_unit(view: FitView) -> int | None:
    """It is the one group that is not compared with the baseline."""
    rows = view.rows(view.headline)
    if "p_above_baseline" not in rows:
        return None
    return _largest(rows["p_above_baseline"].iloc[view.groups.units].isna())


def _loss_text(view: FitView, loss: float) -> str:
    scale = view.headline.scale.of_differences
    return two_digits(loss * scale.factor) + (
        " in the log ratio" if scale.is_ratio else scale.suffix
    )


def threshold_text(view: FitView) -> str:
    threshold, scale = view.analysis.threshold_in_tables, view.headline.scale
    assert threshold is not None
    is_converted = view.analysis.is_log_ratio and view.analysis.threshold_ratio is None
    digits = 3 if is_converted else 12  # otherwise it is shown as the user wrote it
    return f"{scale.shown(threshold):,.{digits}g}{scale.suffix}".replace("-", "−")


def _leader(view: FitView, column: str) -> tuple[int, float]:
    chances = view.rows(view.headline)[column].iloc[view.groups.units]
    return _largest(chances), float(chances.max())


def extreme_sentence(view: FitView, side: str) -> str:
    """`side` is "highest" or "lowest"."""
    unit, probability = _leader(view, f"p_{side}")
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


def _best(view: FitView) -> Iterator[str]:
    yield extreme_sentence(view, "highest" if view.analysis.better == "higher" else "lowest")
    losses = view.rows(view.headline)["expected_loss"].iloc[view.groups.units]
    if losses.notna().all():
        label = quoted(view.labels[_largest(-losses)])
        amount = _loss_text(view, losses.min()) if losses.min() > 0 else "almost nothing"
        yield f"Choosing {label} has the least expected loss against the true best: {amount}."


def _clear_sides(above: "pd.Series[float]") -> tuple[int, int]:
    return int((above > _CLEAR).sum()), int((above < 1 - _CLEAR).sum())


def _against_baseline(view: FitView, baseline: int) -> Iterator[str]:
    rows, better, noun = view.rows(view.headline), view.analysis.better, view.groups.noun
    wins = rows["p_beats_baseline" if better else "p_above_baseline"]
    unit, reference = _largest(wins), f"the baseline, {quoted(view.labels[baseline])},"
    leader = quoted(view.labels[unit])
    if wins.count() > 1:
        ahead, behind = _clear_sides(wins)
        up, down = ("better than", "worse") if better else ("above", "below")
        sides = f"clearly {up} {reference} and {tally(behind)} clearly {down}"
        yield f"{capital(noun.are(ahead))} {sides}."
        leader, reference = f"The likeliest, {leader},", "it"
    scale = view.headline.scale.of_differences
    gap = scale.estimate(difference(rows, "baseline").at(unit), "95% interval ")
    yield (
        f"{leader} {'beats' if better else 'is above'} {reference} with probability "
        f"{chance(wins[unit])}; {'their ratio' if scale.is_ratio else 'the difference'} is {gap}."
    )


def _against_threshold(view: FitView) -> str:
    above = view.rows(view.headline)["p_above_threshold"].iloc[view.groups.units]
    over, under = _clear_sides(above)
    return (
        f"Against the threshold of {threshold_text(view)}, {view.groups.noun.are(over)} clearly "
        f"above, {tally(under)} clearly below, and {tally(len(above) - over - under)} could be on "
        "either side."
    )


def pair_sentences(view: FitView) -> list[str]:
    quantity, pooled = view.headline, view.pooled(view.headline)
    first, second = (
        f"{quantity.scale.estimate(pooled.at(unit), lead)} for {quoted(view.labels[unit])}"
        for unit, lead in zip(view.groups.units, ("95% interval ", ""), strict=True)
    )
    sentences = [capital(f"the {quantity.name} is {first} and {second}.")]
    return sentences if view.analysis.better else [*sentences, extreme_sentence(view, "highest")]


def paragraphs(view: FitView) -> Iterator[Iterable[str]]:
    """Only on what the config asks about."""
    if (baseline := baseline_unit(view)) is not None:
        yield _against_baseline(view, baseline)
    if view.analysis.better:
        yield _best(view)
    if view.analysis.threshold_in_tables is not None:
        yield [_against_threshold(view)]
