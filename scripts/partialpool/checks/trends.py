"""Exchangeability: does anything known about a group, before its outcome, predict its effect?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.checks.advice import Advice, Cure
from partialpool.checks.replicates import replicate_count, strictness, tail_areas
from partialpool.checks.residuals import Residuals, ratio
from partialpool.checks.results import Finding
from partialpool.checks.scopes import GROUPS, PARENTS, SLOPES, WITHIN, Scope
from partialpool.checks.statistics import FEWEST_FOR_SHAPE
from partialpool.checks.words import listed
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import AnyEngine
from partialpool.model.description import INTERCEPT
from partialpool.model.design import Design
from partialpool.model.nesting import by_level, level_within

FILE_ORDER, GROUP_SIZE = "file order", "group size"

# Two-sided. A column that the user suspects needs less evidence than a routine look.
_ROUTINE_LIMIT, _NAMED_LIMIT = 0.004, 0.05  # the latter for all named columns together
_SORTED_SHARE = 0.95  # of the steps from one group to the next that go the same way
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class Trend:
    scope: Scope
    against: str
    routine: bool
    used: Ints  # the groups that have a value
    direction: Floats  # their centred ranks, as a unit vector

    def correlations(self, by_scope: dict[Scope, Floats]) -> Floats:
        values = by_scope[self.scope][:, self.used]
        values = values - values.mean(axis=1, keepdims=True)
        return ratio(values @ self.direction, np.linalg.norm(values, axis=1))


def _sizes(data: Design) -> Floats:
    if data.arms is not None:  # the standard error of a few events depends on which arm had them
        return sum_by(data.group, data.arms.weights, data.group_count)
    return sum_by(data.group, data.size if data.se is None else data.se**-2, data.group_count)


def _named_traits(data: Design, factor: int) -> dict[str, Floats]:
    """The columns of `check_trend`: their means for the groups, and for any other factor those that
    are constant within its levels, but not within those of a factor around it."""
    if factor == data.lead % len(data.factors):
        return data.traits
    found, own = {}, data.factors[factor]
    around = [
        f
        for f in data.factors
        if len(f.labels) < len(own.labels) and level_within(own, f) is not None
    ]
    for name, means in data.traits.items():
        table = data.table
        by_row = table.numbers.get(name, table.columns[name]) if table else means[data.group]
        values = np.nan_to_num(np.asarray(by_row, np.float64), nan=np.inf)  # which equals itself
        is_outer = any(by_level(outer, values) is not None for outer in around)
        if not is_outer and (constant := by_level(own, values)) is not None:
            found[name] = np.where(np.isinf(constant), np.nan, constant)
    return found


def candidates(engine: AnyEngine, levels: list[Ints], residuals: Residuals) -> list[Trend]:
    """`levels` are the numbers in the whole data of those that `residuals` covers, by factor."""
    found = []
    for scope in (scope for scope in residuals.scales if scope.kind != PARENTS):
        data, groups = replace(engine.data, lead=scope.factor), levels[scope.factor]
        traits = [(FILE_ORDER, True, np.arange(data.group_count)), (GROUP_SIZE, True, _sizes(data))]
        traits += [
            (name, False, own) for name, own in _named_traits(engine.data, scope.factor).items()
        ]
        for name, routine, values in traits:
            used = np.flatnonzero(~np.isnan(values[groups]) & residuals.informative(scope))
            ranks = pd.Series(values[groups][used]).rank().to_numpy() - (len(used) + 1) / 2
            if len(used) >= FEWEST_FOR_SHAPE and ranks.any():
                found.append(Trend(scope, name, routine, used, ranks / np.linalg.norm(ranks)))
    return found


def _in_order(steps: Floats) -> bool:
    signs = np.sign(steps)
    return bool(
        abs(signs.sum()) >= max((2 * _SORTED_SHARE - 1) * np.abs(signs).sum(), _FEWEST_STEPS)
    )


def is_sorted(data: Design, scope: Scope) -> bool:
    """Whether the outcome seems to have set the order of this scope's levels, or of their rows."""
    data = replace(data, lead=scope.factor)
    if scope.kind != WITHIN:
        return _sorted_by_outcome(data)
    order = np.argsort(data.group, kind="stable")
    return _in_order(
        np.diff(ratio(data.outcome, data.size)[order])[np.diff(data.group[order]) == 0]
    )


def _sorted_by_outcome(data: Design) -> bool:
    """Whether the rows run in order, or the groups' means, totals or first rows nearly do."""
    if not (steps := np.diff(data.outcome)).min() < 0 < steps.max():
        return True
    count, sizes = data.group_count, sum_by(data.group, data.size, data.group_count)
    totals = sum_by(data.group, data.outcome, count)
    first = np.empty(count)
    first[data.group[::-1]] = data.outcome[::-1]
    return any(_in_order(np.diff(own[sizes > 0])) for own in (ratio(totals, sizes), totals, first))


def _named(names: list[str]) -> tuple[str, dict[str, str]]:
    """A list of traits for a finding's template, and the user's columns among them."""
    routine = {FILE_ORDER: FILE_ORDER, GROUP_SIZE: "{group} size"}
    fields = [routine.get(name, f"{{column{at}}}") for at, name in enumerate(names)]
    columns = {f"column{at}": name for at, name in enumerate(names) if name not in routine}
    return listed(fields, "or"), columns


def _finding(advice: Advice, trend: Trend, correlation: float, in_order: bool) -> Finding:
    scope, (against, columns) = trend.scope, _named([trend.against])
    subject = "results" if scope.kind == GROUPS else "slopes"
    subject = "{subject}" if scope.column else f"{subject} of the {{groups}}"
    if scope.name:
        against = against.replace("{group} size", "their size")
    seen = (
        f"The {subject} {'rise' if correlation > 0 else 'fall'} with {against} "
        f"(correlation {correlation:.2f})."
    ).replace("-", "−")
    add, cure = f"add it {'to the formula' if advice.is_written else 'as a covariate'}", Cure()
    if in_order:
        text = (
            "The file seems to be sorted by its outcome, which would explain that and says "
            f"nothing against the model. If the order is really one of time or place, {add}."
        )
    elif not trend.routine:
        cure = advice.for_trend(scope, trend.against)
        text = f"Pooling pulls each one towards a centre that ignores this. {cure.template}"
    elif trend.against == FILE_ORDER:
        text = (
            f"If the order is one of time or place, {add}. If the file was sorted by its results, "
            "this means nothing."
        )
    else:
        text = "Small {groups} are being pulled towards large ones that are not like them."
        if advice.data.se is not None:
            text += " In a meta-analysis, unpublished small studies are one possible cause."
    template = scope.worded(f"{seen} {text}".strip())
    return Finding("exchangeability", not in_order, template, cure.values, columns | scope.columns)


def _parameter(engine: AnyEngine, scope: Scope) -> str:
    """The one of groups.csv that shows this scope."""
    model = engine.model
    if not isinstance(engine, Multilevel):
        return model.estimands[0 if scope.kind == GROUPS else -1].name
    if scope.kind == SLOPES:
        names = [estimand.name for estimand in engine.standard.publishers[scope.factor].estimands]
        return next(n for n in (f"slope[{scope.column}]", f"effect[{scope.column}]") if n in names)
    return INTERCEPT if model.by_coefficient else "theta"


def judge(
    engine: AnyEngine, trends: list[Trend], correlations: Floats, advice: Advice
) -> tuple[pd.DataFrame, list[Finding]]:
    """`correlations` has a row per trend: the real data's, and then the replicates'."""
    data, model = engine.data, engine.model
    correlations = correlations.reshape(len(trends), replicate_count(model) + 1)
    p_values = np.minimum(2 * np.minimum(*tail_areas(correlations[:, 0], correlations[:, 1:])), 1)
    named_limit = _NAMED_LIMIT / max(1, sum(not trend.routine for trend in trends))
    rows, findings = [], []
    for trend, correlation, p_value in zip(trends, correlations[:, 0], p_values, strict=True):
        clear = p_value <= (_ROUTINE_LIMIT / strictness(model) if trend.routine else named_limit)
        in_order = (
            clear and trend.routine and trend.against == FILE_ORDER and is_sorted(data, trend.scope)
        )
        names = [
            model.terms[trend.scope.factor].factor,
            _parameter(engine, trend.scope),
            trend.against,
        ]
        rows.append([*names, correlation, p_value, clear and not in_order, in_order])
        if clear:
            findings.append(_finding(advice, trend, correlation, bool(in_order)))
    columns = ["factor", "parameter", "against", "correlation", "p_value", "flagged", "sorted_file"]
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
