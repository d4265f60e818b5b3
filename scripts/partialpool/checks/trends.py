"""Exchangeability: does anything known about a group, before its outcome, predict its effect?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.checks.replicates import REPLICATES, tail_areas
from partialpool.checks.residuals import GROUPS, SLOPES, Residuals, ratio
from partialpool.checks.results import Finding
from partialpool.checks.statistics import FEWEST_FOR_SHAPE
from partialpool.checks.words import listed
from partialpool.engines.protocol import Engine
from partialpool.model.design import Design

FILE_ORDER, GROUP_SIZE = "file order", "group size"

# Two-sided. A column that the user suspects needs less evidence than a routine look.
_ROUTINE_LIMIT, _NAMED_LIMIT = 0.004, 0.05  # the latter for all named columns together
_SORTED_SHARE = 0.95  # of the steps from one group to the next that go the same way
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class Trend:
    scope: str
    against: str
    routine: bool
    used: Ints  # the groups that have a value
    direction: Floats  # their centred ranks, as a unit vector

    def correlations(self, by_scope: dict[str, Floats]) -> Floats:
        values = by_scope[self.scope][:, self.used]
        values = values - values.mean(axis=1, keepdims=True)
        return ratio(values @ self.direction, np.linalg.norm(values, axis=1))


def _sizes(data: Design) -> Floats:
    if data.arms is not None:  # the standard error of a few events depends on which arm had them
        return sum_by(data.group, data.arms.weights, data.group_count)
    return sum_by(data.group, data.size if data.se is None else data.se**-2, data.group_count)


def candidates(data: Design, groups: Ints, residuals: Residuals) -> list[Trend]:
    """`groups` are the numbers in `data` of those that `residuals` covers."""
    traits = [(FILE_ORDER, True, np.arange(data.group_count)), (GROUP_SIZE, True, _sizes(data))]
    traits += [(name, False, values) for name, values in data.traits.items()]
    found = []
    for scope in (GROUPS, SLOPES)[: len(residuals.axes)]:
        for name, routine, values in traits:
            used = np.flatnonzero(~np.isnan(values[groups]) & (residuals.scales[scope][1] > 0))
            ranks = pd.Series(values[groups][used]).rank().to_numpy() - (len(used) + 1) / 2
            if len(used) >= FEWEST_FOR_SHAPE and ranks.any():
                found.append(Trend(scope, name, routine, used, ranks / np.linalg.norm(ranks)))
    return found


def _sorted_by_outcome(data: Design) -> bool:
    """Whether the rows run in order, or the groups' means, totals or first rows nearly do."""
    if not (steps := np.diff(data.outcome)).min() < 0 < steps.max():
        return True
    count, sizes = data.group_count, sum_by(data.group, data.size, data.group_count)
    totals = sum_by(data.group, data.outcome, count)
    first = np.empty(count)
    first[data.group[::-1]] = data.outcome[::-1]
    for values in (ratio(totals, sizes), totals, first):
        steps = np.sign(np.diff(values[sizes > 0]))
        if abs(steps.sum()) >= max((2 * _SORTED_SHARE - 1) * np.abs(steps).sum(), _FEWEST_STEPS):
            return True
    return False


def _named(names: list[str]) -> tuple[str, dict[str, str]]:
    """A list of traits for a finding's template, and the user's columns among them."""
    routine = {FILE_ORDER: FILE_ORDER, GROUP_SIZE: "{group} size"}
    fields = [routine.get(name, f"{{column{at}}}") for at, name in enumerate(names)]
    columns = {f"column{at}": name for at, name in enumerate(names) if name not in routine}
    return listed(fields, "or"), columns


def _sentence(data: Design, trend: Trend, correlation: float, is_sorted: bool) -> str:
    subject = "slopes" if trend.scope == SLOPES else "results"
    seen = (
        f"The {subject} of the {{groups}} {'rise' if correlation > 0 else 'fall'} with "
        f"{_named([trend.against])[0]} (correlation {correlation:.2f})."
    ).replace("-", "−")
    if is_sorted:
        return (
            f"{seen} The file seems to be sorted by its outcome, which would explain that and says "
            "nothing against the model. If the order is really one of time or place, add it as a "
            "covariate."
        )
    if not trend.routine:
        cure = "Pooling pulls each one towards a centre that ignores this. Make it a covariate."
    elif trend.against == FILE_ORDER:
        cure = (
            "If the order is one of time or place, add it as a covariate. If the file was sorted "
            "by its results, this means nothing."
        )
    else:
        cure = "Small {groups} are being pulled towards large ones that are not like them."
        if data.se is not None:
            cure += " In a meta-analysis, unpublished small studies are one possible cause."
    return f"{seen} {cure}"


def judge(
    engine: Engine, trends: list[Trend], correlations: Floats
) -> tuple[pd.DataFrame, list[Finding]]:
    """`correlations` has a row per trend: the real data's, and then the replicates'."""
    data, correlations = engine.data, correlations.reshape(len(trends), REPLICATES + 1)
    p_values = np.minimum(2 * np.minimum(*tail_areas(correlations[:, 0], correlations[:, 1:])), 1)
    in_order = _sorted_by_outcome(data)
    terms = {GROUPS: engine.model.estimands[0].name, SLOPES: engine.model.estimands[-1].name}
    named_limit = _NAMED_LIMIT / max(1, sum(not trend.routine for trend in trends))
    rows, findings = [], []
    for trend, correlation, p_value in zip(trends, correlations[:, 0], p_values, strict=True):
        clear = p_value <= (_ROUTINE_LIMIT if trend.routine else named_limit)
        is_sorted = clear and in_order and trend.routine and trend.against == FILE_ORDER
        flagged = bool(clear and not is_sorted)
        rows.append([terms[trend.scope], trend.against, correlation, p_value, flagged, is_sorted])
        if clear:
            text = _sentence(data, trend, correlation, is_sorted)
            findings.append(
                Finding("exchangeability", flagged, text, {}, _named([trend.against])[1])
            )
    columns = ["parameter", "against", "correlation", "p_value", "flagged", "sorted_file"]
    table = pd.DataFrame(rows, columns=columns).astype({"flagged": bool, "sorted_file": bool})
    noted = set(table["against"][table["flagged"] | table["sorted_file"]])
    if quiet := [name for name in table["against"].unique() if name not in noted]:
        traits, named = _named(quiet)
        text = f"The results of the {{groups}} show no clear trend with {traits}."
        findings.append(Finding("exchangeability", False, text, columns=named))
    if not trends:
        text = "Too few {groups} have data to look for a trend in their results."
        findings.append(Finding("exchangeability", False, text))
    elif untested := [name for name in data.traits if name not in set(table["against"])]:
        traits, named = _named(untested)
        text = f"Too few {{groups}} differ in {traits} to look for a trend with it."
        findings.append(Finding("exchangeability", False, text, columns=named))
    return table, findings
