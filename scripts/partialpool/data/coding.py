"""From parsed rows to the numbers that a model is fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config.analysis import Reading
from partialpool.data import outcomes, predictors
from partialpool.data.dispersion import has_spread_within, with_overdispersion, with_spread_within
from partialpool.data.formulas import code_formula, ordinal_outcome
from partialpool.data.grouping import Grouping, arm_warning, group_rows, require_several_groups
from partialpool.data.labels import find_label
from partialpool.data.roles import model_of_keys
from partialpool.data.rows import Rows
from partialpool.data.table import counted, some
from partialpool.data.two_arms import study_effects
from partialpool.model.description import Model
from partialpool.model.design import Design, ParsedTable
from partialpool.model.formula.terms import Formula, parse_formula
from partialpool.model.identification import require_identified
from partialpool.model.keys import as_formula


def code_rows(rows: Rows, lead: int = -1) -> Design:
    """`rows` have every value that the model needs. `lead` is a formula's leading factor."""
    keys, table = rows.reading, _parsed_table(rows)
    se: Floats | None
    categories: tuple[str, ...] = ()
    arms = None
    if keys.compares_arms:
        rows, outcome, se, arms = study_effects(rows)
        size = np.ones(len(outcome))
    elif keys.family == "ordinal":
        outcome, categories = ordinal_outcome(rows)
        size, se = np.ones(len(outcome)), None
    else:
        outcome, size = outcomes.outcome_and_size(rows)
        se = outcomes.standard_errors(rows)
    offset = outcomes.offsets(rows)
    data = Design((), outcome, size, se, offset, notes=rows.notes, table=table, arms=arms)
    if keys.formula:
        model = Model(keys.likelihood_name, (), dispersed=keys.family == "negative_binomial")
        data = replace(data, lead=lead, categories=categories)
        return _by_formula(rows, data, model, keys.parsed_formula)
    model = model_of_keys(keys)
    if model.formula:
        if len(keys.group) == 2:
            data = replace(data, notes=data.notes + arm_warning(group_rows(rows), keys.group))
        return _by_formula(rows, data, model, parse_formula(model.formula))
    return _by_keys(rows, data, model)


def _by_keys(rows: Rows, data: Design, model: Model) -> Design:
    keys, grouping, size = rows.reading, group_rows(rows), data.size
    notes = data.notes + arm_warning(grouping, keys.group)
    data = replace(data, factors=grouping.factors(), notes=notes)
    require_several_groups(data, rows)
    varying = [predictors.numeric_predictor(rows, name, size) for name in keys.varying]
    covariates, coding = predictors.covariates(rows, size)
    predictors.require_full_rank([*varying, *covariates], size, rows.place.file)
    traits = {name: rows.means(name, data.group) for name in keys.check_trend}
    if has_spread_within(data, keys):
        formula = parse_formula(str(as_formula(model).formula))
        return with_spread_within(code_formula(rows, formula, replace(data, traits=traits)), keys)
    data = replace(
        data,
        factors=grouping.factors(varying),
        covariates=covariates,
        traits=traits,
        notes=data.notes + coding + _repeated_estimates(data) + _empty_groups(data, keys),
    )
    if not model.likelihood.is_count:
        return data
    data = with_overdispersion(data, model, keys, rows.place.file)
    is_conjugate = model.groups.population != "normal" and not (covariates or data.overdispersed)
    return _summed(data) if is_conjugate else data


def _by_formula(rows: Rows, data: Design, model: Model, formula: Formula) -> Design:
    """Of `model`, only the likelihood is used."""
    keys, likelihood = rows.reading, model.likelihood
    if likelihood.support == "positive" and not likelihood.is_count:
        fault = (
            f"is not above 0, as a {model.family} outcome must be. Correct it, or change `family`."
        )
        rows.refuse(data.outcome <= 0, str(keys.response), fault)
    data = code_formula(rows, formula, data)
    require_identified(
        data, formula.factors, model.has_sd and data.se is None and not keys.known_sd
    )
    traits = {name: rows.means(name, data.group) for name in keys.check_trend}
    data = replace(data, traits=traits, notes=data.notes + _empty_groups(data, keys))
    if likelihood.is_count and not model.dispersed:
        return with_overdispersion(data, model, keys, rows.place.file)
    return with_spread_within(data, keys)


def _parsed_table(rows: Rows) -> ParsedTable:
    columns: dict[str, Floats | pd.Categorical[str]] = {
        name: column.values for name, column in rows.numbers.items()
    }
    for name in rows.texts.keys() - set(rows.reading.by):
        labels = rows.labels(name)
        columns[name] = pd.Categorical.from_codes(labels.codes, pd.Index(labels.texts))
    keys = rows.reading.model_dump(mode="json")
    if arm := rows.reading.arm:  # as the file spells them, which YAML may have changed
        texts = rows.labels(arm.column).texts
        keys["arm"] |= {
            role: texts[
                find_label(label, texts, f"{rows.place.file}, column {arm.column!r}: `arm.{role}`")
            ]
            for role, label in (("control", arm.control), ("treated", arm.treated))
            if label is not None and label not in texts
        }
    left_out: dict[str, Floats | pd.Categorical[str]] = {}
    if gaps := rows.incomplete:
        left_out |= {name: column.values for name, column in gaps.numbers.items()}
        for name, labels in gaps.texts.items():
            lacks_number = np.isnan(gaps.numbers[name].values) if name in gaps.numbers else False
            codes = np.where(lacks_number, -1, labels.codes)
            left_out[name] = pd.Categorical.from_codes(codes, pd.Index(labels.texts))
    numbers = {name: rows.numbers[name].values for name in rows.texts if name in rows.numbers}
    return ParsedTable(columns, keys, left_out, numbers)


def _summed(data: Design) -> Design:
    count = data.group_count
    if data.row_count == count:
        return data
    repeated = counted(int((np.bincount(data.group) > 1).sum()), "group")
    return replace(
        data,
        factors=Grouping(data.labels, np.arange(count), data.parent_labels, data.parent).factors(),
        outcome=sum_by(data.group, data.outcome, count),
        size=sum_by(data.group, data.size, count),
        notes=(
            *data.notes,
            f"Summed {data.row_count:,} rows into {count:,} groups; {repeated} had several rows.",
        ),
    )


def _describe(data: Design, groups: Ints) -> str:
    return f"{counted(len(groups), 'group')} ({some([data.labels[at] for at in groups[:6]])})"


def _repeated_estimates(data: Design) -> tuple[str, ...]:
    if data.se is None or not len(repeated := np.flatnonzero(np.bincount(data.group) > 1)):
        return ()
    return (
        f"In {_describe(data, repeated)}, several rows are taken as independent estimates of one "
        "effect. If they are separate studies, give each its own label.",
    )


def _empty_groups(data: Design, keys: Reading) -> tuple[str, ...]:
    if not len(empty := np.flatnonzero(np.bincount(data.group, data.size) == 0)):
        return ()
    return (
        f"{keys.size_column} is 0 for {_describe(data, empty)}, so the estimate there is the "
        "population's.",
    )
