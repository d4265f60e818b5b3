"""Predictive checks: where the data's statistics fall among the replicates', in words."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.checks.advice import Advice
from partialpool.checks.replicates import replicate_count, tail_areas
from partialpool.checks.results import MISSING_SLOPE, Finding
from partialpool.checks.scopes import WITHIN, Scope
from partialpool.model.description import Model


@dataclass(frozen=True)
class Wording:
    description: str
    too_high: str
    too_low: str | None = None  # None where a low value is no cause for concern
    too_narrow: bool = False  # whether a high value means that groups' intervals are


_BETWEEN = {
    "spread": Wording(
        "sd of the residuals of the {subject}",
        "The {subject} differ more than the model allows. Check that no prior caps their spread.",
        "The {subject} are more alike than the model allows. Check for duplicated rows, "
        "overstated standard errors, or a prior that forces the {subject} apart.",
    ),
    "highest": Wording(
        "how far the highest of the {subject} lies above the rest, in sds",
        "Among the {subject}, {highest} is higher than the model can explain, so pooling may pull "
        "it down too far. Check its data.",
    ),
    "lowest": Wording(
        "how far the lowest of the {subject} lies below the rest, in sds",
        "Among the {subject}, {lowest} is lower than the model can explain, so pooling may pull "
        "it up too far. Check its data.",
    ),
    "skewness": Wording(
        "skewness of the residuals of the {subject}",
        "The {subject} trail further upwards than the model allows.",
        "The {subject} trail further downwards than the model allows.",
    ),
    "tails": Wording(
        "kurtosis of the residuals of the {subject}",
        "A few of the {subject} lie further from the rest than one population would put them.",
        "The {subject} have fewer middling values than the model expects, as if they were of two "
        "kinds. If you know the kinds, add them as a predictor or fit them apart.",
    ),
    "neighbours": Wording(
        "correlation of each of the {subject} with the next in the file",
        "The {subject} that are next to each other in the file are more alike than the model "
        "allows, so overall intervals may be too narrow.",
    ),
    "zeros": Wording(
        "number of {groups} with a count of zero",
        "{observed:,.0f} {groups} have a count of zero, where the model expects {lower:,.0f} to "
        "{upper:,.0f}. Some may be unable to have an event, or may not have reported.",
        "Only {observed:,.0f} {groups} have a count of zero, where the model expects "
        "{lower:,.0f} to {upper:,.0f}. Check whether such {groups} were left out of the file.",
    ),
}
_WITHIN = {
    "spread": Wording(
        "sd of the rows around their own {group}",
        "Rows of one {group} vary more than the model allows, so its intervals are too narrow.",
        "Rows of one {group} vary less than the model expects, so its intervals may be too wide.",
        too_narrow=True,
    ),
    "highest": Wording(
        "how far the highest row lies above its {group}, in sds",
        "A row of {highest} is too far above the rest of its {group} to be chance.",
    ),
    "lowest": Wording(
        "how far the lowest row lies below its {group}, in sds",
        "A row of {lowest} is too far below the rest of its {group} to be chance.",
    ),
    "skewness": Wording(
        "skewness of the rows around their own {group}",
        "Within {groups}, rows trail further upwards than the model allows.",
        "Within {groups}, rows trail further downwards than the model allows.",
    ),
    "unequal_spread": Wording(
        "how much the sds within {groups} differ, relative to their mean",
        "Some {groups} are noisier than others by more than the model allows, so their intervals "
        "are too narrow and the others' too wide.",
        too_narrow=True,
    ),
    "zeros": Wording(
        "number of rows with a count of zero",
        "{observed:,.0f} rows have a count of zero, where the model expects {lower:,.0f} to "
        "{upper:,.0f}.",
        "Only {observed:,.0f} rows have a count of zero, where the model expects {lower:,.0f} to "
        "{upper:,.0f}. Check whether such rows were left out of the file.",
    ),
    "excess_zeros": Wording(
        "rows with a count of zero, beyond what their fitted means imply",
        "More rows have a count of zero than the model can explain, by about {excess:,.0f}.",
        "Fewer rows have a count of zero than the model expects, by about {excess:,.0f}. Check "
        "whether such rows were left out of the file.",
    ),
    "neighbours": Wording(
        "correlation of each row with the next of its {group}",
        "Consecutive rows of one {group} are more alike than the model allows, so intervals may "
        "be too narrow. A series in time can do that, and so can a missing level.",
    ),
}
_COLUMNS = [
    "factor",
    "scope",
    "statistic",
    "description",
    "observed",
    "q2.5",
    "q50",
    "q97.5",
    "p_value",
]
# Within groups, each of these also causes the others, whose advice would then mislead.
_SYMPTOMS = {
    MISSING_SLOPE: ("neighbours", "unequal_spread"),
    "curvature": ("neighbours",),
    "excess_zeros": ("spread", "lowest", "skewness"),
}
_LIKELY_CAUSE = 0.025  # the tail area at which one is named, once a symptom of it is flagged


@dataclass(frozen=True)
class Result:
    scope: Scope
    name: str
    description: str
    values: Floats  # the real data's, and then the replicates'
    p_value: float
    findings: list[Finding]  # none unless it is flagged
    if_symptoms: list[Finding] = field(default_factory=list)  # should one of those be flagged


def _limits(values: Floats) -> Floats:
    return np.quantile(values[1:], [0.025, 0.5, 0.975], method="nearest")


def judge(
    scope: Scope, name: str, values: Floats, extremes: dict[str, str], advice: Advice
) -> Result:
    """`extremes` has the labels of the `highest` and the `lowest`."""
    wording = (_WITHIN if scope.kind == WITHIN else _BETWEEN)[name]
    (below,), (above,) = tail_areas(values[:1], values[None, 1:])
    lower, middle, upper = _limits(values)
    words = {
        "observed": values[0],
        "lower": lower,
        "upper": upper,
        "excess": abs(values[0] - middle),
        **extremes,
    }
    findings, if_symptoms = list[Finding](), list[Finding]()
    for is_high, area, text in ((True, above, wording.too_high), (False, below, wording.too_low)):
        is_beyond = area <= 1 / len(values)
        if text and (is_beyond or (name in _SYMPTOMS and is_high and area <= _LIKELY_CAUSE)):
            cure = advice.for_statistic(scope, name, is_high)
            template = scope.worded(f"{text} {cure.template}".strip())
            too_narrow = wording.too_narrow and is_high
            (findings if is_beyond else if_symptoms).append(
                Finding("fit", True, template, words | cure.values, scope.columns, too_narrow)
            )
    p_value = min(1, 2 * min(below, above)) if wording.too_low else above
    return Result(scope, name, wording.description, values, p_value, findings, if_symptoms)


def _description(result: Result) -> str:
    """With {group} and {groups} left for the report to fill in."""
    names = {k: v.replace("{", "{{").replace("}", "}}") for k, v in result.scope.columns.items()}
    return result.scope.worded(result.description).format(
        group="{group}", groups="{groups}", **names
    )


def gather(
    results: list[Result], model: Model, share: float
) -> tuple[pd.DataFrame, Floats, list[Finding]]:
    """The table of checks, each one's statistic in every replicate, and the sentences."""
    raised = {own.name for own in results if own.findings and own.scope.kind == WITHIN}
    results = [
        replace(own, findings=own.if_symptoms)
        if own.if_symptoms and raised & {*_SYMPTOMS[own.name]}
        else own
        for own in results
    ]
    rows = [
        [
            model.terms[r.scope.factor].factor,
            r.scope.label,
            r.name,
            _description(r),
            r.values[0],
            *_limits(r.values),
            r.p_value,
        ]
        for r in results
    ]
    flags = np.array([bool(result.findings) for result in results], dtype=bool)
    symptoms = {
        name for result in results if result.findings for name in _SYMPTOMS.get(result.name, ())
    }
    findings = [
        finding
        for result in sorted(results, key=lambda result: result.name not in _SYMPTOMS)
        if result.scope.kind != WITHIN or result.name not in symptoms
        for finding in result.findings
    ]
    if not findings:
        text = (
            f"The data look like data simulated from the fitted model on all {len(rows)} checks."
            if len(rows) > 2
            else "With so few {groups}, the data cannot show whether the model suits them."
        )
        findings.append(Finding("fit", False, text))
    if share < 1:
        text = f"These checks use a random {100 * share:.2g}% of the rows."
        findings.append(Finding("fit", False, text))
    replicated = np.array([result.values[1:] for result in results]).reshape(
        len(results), replicate_count(model)
    )
    return pd.DataFrame(rows, columns=_COLUMNS).assign(flagged=flags), replicated, findings
