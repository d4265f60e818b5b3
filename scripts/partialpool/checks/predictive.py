"""Predictive checks: where the data's statistics fall among the replicates', in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.checks.replicates import REPLICATES, tail_areas
from partialpool.checks.residuals import GROUPS, PARENTS, SLOPES, WITHIN
from partialpool.checks.results import Finding
from partialpool.checks.statistics import Statistics


@dataclass(frozen=True)
class Wording:
    description: str
    too_high: str
    too_low: str | None = None  # None where a low value is no cause for concern
    too_narrow: bool = False  # whether a high value means that groups' intervals are


_SUBJECTS = {GROUPS: "{groups}", SLOPES: "slopes", PARENTS: "parent groups", WITHIN: "rows"}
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
        "kinds. If you know the kinds, add them as a covariate or fit them apart.",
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
        "Within {groups}, rows trail further upwards than the model allows. For measurements, "
        "their logarithm may fit better.",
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
    "curvature": Wording(
        "strongest bend of the rows against a numeric predictor",
        "The effect of {bent} is not a straight line. Add its square as a covariate, or "
        "transform it.",
    ),
}
_COLUMNS = ["scope", "statistic", "description", "observed", "q2.5", "q50", "q97.5", "p_value"]


def judge(
    statistics: Statistics, culprits: dict[str, dict[str, str]], share: float
) -> tuple[pd.DataFrame, Floats, list[Finding]]:
    """Each statistic's first value is the real data's. `culprits` has, by scope, the labels of
    the `highest` and `lowest` groups and the name of the predictor that is most `bent`. In the
    table's descriptions, {group} and {groups} are left for the report to fill in."""
    values = np.array(list(statistics.values())).reshape(len(statistics), REPLICATES + 1)
    observed, replicated = values[:, 0], values[:, 1:]
    below, above = tail_areas(observed, replicated)
    limits = np.quantile(replicated, [0.025, 0.5, 0.975], axis=1, method="nearest").T
    rows, flags, findings = [], [], []
    for at, (scope, name) in enumerate(statistics):
        wording = (_WITHIN if scope == WITHIN else _BETWEEN)[name]
        words = {"observed": observed[at], "lower": limits[at, 0], "upper": limits[at, 2]}
        words |= culprits.get(scope, {})
        columns = {"bent": words.pop("bent")} if "bent" in words else {}
        p_value = min(1, 2 * min(below[at], above[at])) if wording.too_low else above[at]
        description = wording.description.replace("{subject}", _SUBJECTS[scope])
        rows.append([scope, name, description, observed[at], *limits[at], p_value])
        sides = ((above[at], wording.too_high), (below[at], wording.too_low))
        texts = [text for area, text in sides if text and area <= 1 / (REPLICATES + 1)]
        for text in texts:
            too_narrow = wording.too_narrow and text == wording.too_high
            template = text.replace("{subject}", _SUBJECTS[scope])
            findings.append(Finding("fit", True, template, words, columns, too_narrow))
        flags.append(bool(texts))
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
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(flagged=np.array(flags, dtype=bool))
    return table, replicated, findings
