"""Leave one group out: which groups are outlying, and whether partial pooling predicts better."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.compare.estimators.choice import estimators_of
from partialpool.compare.predictive import IMPROPER, ROUGH, TOO_LARGE, Scores, score_groups
from partialpool.compare.results import HeldOut
from partialpool.engines.protocol import AnyEngine, Engine
from partialpool.results import Solution

FALSE_ALARMS = 0.01  # the share of analyses of well-specified data that name an outlier
_NOTES = {
    IMPROPER: "could not be predicted: without one of them, the other groups hold too little for "
    "these priors to give a posterior.",
    ROUGH: "have only a rough score: each weighs much in the fit, and a new fit without it would "
    "take too long.",
    TOO_LARGE: "have no score, since a new fit without each would take too long.",
}


def leave_one_group_out(engine: Engine, solution: Solution, seed: int) -> HeldOut:
    estimators, scores = estimators_of(engine), score_groups(engine, solution, seed)
    with np.errstate(all="ignore"):
        complete = np.where(estimators.has_data, estimators.complete_log_scores(), np.nan)
    return summarise_scores(engine, scores, complete, estimators.tested)


def summarise_scores(
    engine: AnyEngine, scores: Scores, complete: Floats, tested: tuple[str, ...]
) -> HeldOut:
    """`complete` has the log scores under complete pooling."""
    count = len(complete)
    two_sided = 2 * np.minimum(scores.below, 1 - scores.below)
    threshold = FALSE_ALARMS / max(int(np.isfinite(two_sided).sum()), 1)  # Bonferroni
    extreme = np.nan_to_num(two_sided, nan=2).argmin(axis=1)
    p_value = two_sided[np.arange(count), extreme]
    units = np.arange(len(engine.units))[-count:]
    labels = engine.units.iloc[units].drop(columns="level", errors="ignore")
    groups = labels.reset_index(drop=True).assign(
        unit=units,
        log_score=scores.log_score,
        log_score_complete=complete,
        parameter=np.array(tested)[extreme],
        p_below=scores.below[np.arange(count), extreme],
        p_value=p_value,
        outlying=p_value < threshold,
        route=scores.route,
    )
    both = np.isfinite(scores.log_score + complete)
    differences = (scores.log_score - complete)[both]
    scored = len(differences)
    notes = [
        f"{own:,} of {count:,} groups {words}"
        for route, words in _NOTES.items()
        if (own := scores.route.count(route))
    ]
    partial_total, complete_total = (
        float(values[both].sum()) if scored else np.nan for values in (scores.log_score, complete)
    )
    return HeldOut(
        groups,
        threshold,
        scored,
        partial_total,
        complete_total,
        difference=partial_total - complete_total,
        difference_se=float(np.sqrt(scored * differences.var(ddof=1))) if scored > 1 else np.nan,
        notes=tuple(notes),
    )
