"""Sentences for a decision: which group leads, and how groups stand to a baseline or threshold."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from partialpool.figures.scales import Interval, chance, number, two_digits
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, quoted

_CLEAR = 0.975  # one side of a 95% interval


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
    return int(rows["p_above_baseline"].iloc[view.groups.units].isna().idxmax())


def loss_text(view: FitView, loss: float) -> str:
    scale = view.headline.scale.of_differences
    return two_digits(loss * scale.factor) + (
        " in the log ratio" if scale.is_ratio else scale.suffix
    )


def threshold_text(view: FitView) -> str:
    threshold, scale = view.analysis.threshold, view.headline.scale
    assert threshold is not None
    if scale.is_ratio:
        return f"{scale.text(threshold)} (a log ratio of {number(threshold)})"
    return f"{scale.shown(threshold):,.12g}{scale.suffix}".replace("-", "−")


def _leader(view: FitView, column: str) -> tuple[int, float]:
    chances = view.rows(view.headline)[column].iloc[view.groups.units]
    return int(chances.idxmax()), float(chances.max())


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
        label = quoted(view.labels[int(losses.idxmin())])
        amount = loss_text(view, losses.min()) if losses.min() > 0 else "almost nothing"
        yield f"Choosing {label} has the least expected loss against the true best: {amount}."


def _against_baseline(view: FitView, baseline: int) -> Iterator[str]:
    rows, better, noun = view.rows(view.headline), view.analysis.better, view.groups.noun
    above, label = rows["p_above_baseline"], quoted(view.labels[baseline])
    up, down = {"higher": ("better than", "worse"), "lower": ("worse than", "better")}.get(
        str(better), ("above", "below")
    )
    if above.count() > 1:
        yield (
            f"Of the other {noun.counted(above.count())}, {(above > _CLEAR).sum():,} "
            f"{'is' if (above > _CLEAR).sum() == 1 else 'are'} clearly {up} the baseline, {label}, "
            f"and {(above < 1 - _CLEAR).sum():,} clearly {down}."
        )
    wins = rows["p_beats_baseline"] if better else above
    gaps, scale = difference(rows, "baseline"), view.headline.scale.of_differences
    unit = int(wins.idxmax())
    verb = "beats" if better else "is above"
    gap = "ratio of the two" if scale.is_ratio else "difference"
    yield (
        f"{quoted(view.labels[unit])} {verb} the baseline with probability {chance(wins[unit])}; "
        f"the {gap} is {scale.estimate(gaps.at(unit), '95% interval ')}."
    )


def _against_threshold(view: FitView) -> str:
    above = view.rows(view.headline)["p_above_threshold"].to_numpy()[view.groups.units]
    over, under = np.count_nonzero(above > _CLEAR), np.count_nonzero(above < 1 - _CLEAR)
    return (
        f"Against the threshold of {threshold_text(view)}: {view.groups.noun.counted(over)} "
        f"{'is' if over == 1 else 'are'} clearly above, {under:,} clearly below, and "
        f"{len(above) - over - under:,} could be on either side."
    )


def pair_sentences(view: FitView) -> list[str]:
    quantity, pooled = view.headline, view.pooled(view.headline)
    first, second = (
        f"{quantity.scale.estimate(pooled.at(unit), lead)} for {quoted(view.labels[unit])}"
        for unit, lead in zip(view.groups.units, ("95% interval ", ""), strict=True)
    )
    sentences = [capital(f"the {quantity.name} is {first} and {second}.")]
    return sentences if view.analysis.better else [*sentences, extreme_sentence(view, "highest")]


def headline_sentences(view: FitView) -> list[str]:
    """Only on what the config asks about."""
    sentences = []
    if (baseline := baseline_unit(view)) is not None:
        sentences += _against_baseline(view, baseline)
    if view.analysis.better:
        sentences += _best(view)
    if view.analysis.threshold is not None:
        sentences.append(_against_threshold(view))
    return sentences
