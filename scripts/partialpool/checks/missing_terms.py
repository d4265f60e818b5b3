"""What a search of the predictors found, in words, with the formula that allows for it."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.checks.advice import Advice
from partialpool.checks.predictive import Result
from partialpool.checks.replicates import tail_areas
from partialpool.checks.results import MISSING_SLOPE, Finding
from partialpool.checks.scopes import GROUPS, Scope
from partialpool.checks.searches import Candidate, Search, standardised
from partialpool.checks.words import listed
from partialpool.model.nesting import level_within

_DESCRIPTIONS = {
    "curvature": "strongest bend of the rows against a numeric predictor",
    MISSING_SLOPE: "strongest sign that a shared effect differs between levels",
    "proportional_odds": "strongest sign that an effect differs between the cut points",
}
# A missing slope can make the interval of the main answer several times too narrow, and allowing
# for one that is not there costs little. So it needs less evidence than the others' 0.001.
_LIMITS = {MISSING_SLOPE: 0.004}


def _bend(found: list[Candidate], advice: Advice) -> Finding:
    cure = advice.for_bend(found[0])
    shape = "is not a straight line" if found[0].detail == 2 else "bends more than the model allows"
    text = f"The effect of {{bent}} {shape}. {cure.template}"
    return Finding("fit", True, text, cure.values, {"bent": found[0].suspect.column})


def _odds(found: list[Candidate], advice: Advice) -> Finding:
    cure, step = advice.for_odds(found[0]), advice.model.categories[found[0].detail :]
    text = (
        "The odds are not proportional: the effect of {column} on the step from “{low}” to "
        "“{high}” differs from its effect on the others, so its one odds ratio is an average. "
        + cure.template
    )
    values = {"low": step[0], "high": step[1], **cure.values}
    return Finding("fit", True, text, values, {"column": found[0].suspect.column})


def _slopes(found: list[Candidate], advice: Advice) -> Finding:
    """Slopes that differ by one factor also differ by those inside and around it, so of these
    only the strongest is named."""
    factors, kept = advice.data.factors, list[Candidate]()

    def explains(earlier: Candidate, own: Candidate) -> bool:
        a, b = factors[earlier.detail], factors[own.detail]
        return earlier.suspect is own.suspect and (
            level_within(a, b) is not None or level_within(b, a) is not None
        )

    for own in found:
        kept += [own] * (not any(explains(earlier, own) for earlier in kept))
    clauses, columns = [], dict[str, str]()
    for at, own in enumerate(kept):
        scope = Scope.of(advice.model, GROUPS, own.detail)
        clause = scope.worded(f"the effect of {{column{at}}} differs between {{groups}}")
        clauses.append(clause.replace("{factor}", f"{{factor{at}}}"))
        columns |= {f"column{at}": own.suspect.column, f"factor{at}": scope.name}
    cure = advice.for_slopes(kept)
    text = (
        f"The {listed(clauses, 'and').removeprefix('the ')}, and the model does not let it. "
        f"So the interval of {'each' if kept[1:] else 'that'} effect is too narrow. {cure.template}"
    )
    return Finding(
        MISSING_SLOPE, True, text.strip(), cure.values, {k: v for k, v in columns.items() if v}
    )


def judge_search(search: Search, scores: Floats, scope: Scope, advice: Advice) -> Result:
    """`scores` has a row for the real data, and then one for each replicate. A candidate is named
    if it stands out among the replicates' largest scores (Westfall and Young's max-T rule)."""
    scores = standardised(search, scores)
    values = scores.max(axis=1)
    areas = tail_areas(scores[0], values[None, 1:])[1]
    order = np.argsort(-scores[0], kind="stable")
    found = [search.candidates[at] for at in order if areas[at] <= _LIMITS.get(search.name, 0.001)]
    word = {"curvature": _bend, MISSING_SLOPE: _slopes, "proportional_odds": _odds}[search.name]
    findings = [word(found, advice)] if found else []
    return Result(
        scope, search.name, _DESCRIPTIONS[search.name], values, float(areas.min()), findings
    )
