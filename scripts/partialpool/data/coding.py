"""From parsed rows to the numbers that a model is fitted to."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config.analysis import Reading
from partialpool.data import outcomes, predictors
from partialpool.data.formulas import code_formula, ordinal_outcome
from partialpool.data.grouping import Grouping, arm_warning, group_rows, require_several_groups
from partialpool.data.labels import find_label
from partialpool.data.rows import Rows
from partialpool.data.table import counted, some
from partialpool.data.two_arms import study_effects
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.design import Design, ParsedTable
from partialpool.model.formula.terms import parse_formula
from partialpool.model.keys import as_formula, named_model
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.model.one_factor import as_one_factor
from partialpool.model.overdispersion import measure_overdispersion


def code_rows(rows: Rows, lead: int = -1) -> Design:
    """`rows` have every value that the model needs. `lead` is a formula's leading factor."""
    keys, table = rows.reading, _parsed_table(rows)
    se: Floats | None
    arms = None
    if keys.compares_arms:
        rows, outcome, se, arms = study_effects(rows)
        size = np.ones(len(outcome))
    else:
        outcome, size = outcomes.outcome_and_size(rows)
        se = outcomes.standard_errors(rows)
    offset = outcomes.offsets(rows)
    data = Design((), outcome, size, se, offset, notes=rows.notes, table=table, arms=arms)
    model = named_model(
        str(keys.model),
        keys.group,
        slopes=keys.varying,
        fixed=keys.covariates,
        correlated=keys.correlated,
    )
    if keys.formula or model.formula:
        return _by_formula(rows, replace(data, lead=lead), model)
    grouping = group_rows(rows)
    notes = data.notes + arm_warning(grouping, keys.group)
    data = replace(data, factors=grouping.factors(), notes=notes)
    if _has_spread_within(data, keys):
        return _by_formula(rows, data, as_formula(model))
    require_several_groups(data, rows)

    varying = [predictors.numeric_predictor(rows, name, size) for name in keys.varying]
    covariates, coding = predictors.covariates(rows, size)
    predictors.require_full_rank([*varying, *covariates], size, rows.place.file)
    data = replace(
        data,
        factors=grouping.factors(varying),
        covariates=covariates,
        traits={name: rows.means(name, data.group) for name in keys.check_trend},
        notes=data.notes + coding + _group_notes(data, keys),
    )
    if not model.likelihood.is_count:
        return data
    data = _with_dispersion(data, cast(CountLikelihood, model.likelihood), keys, rows.place.file)
    is_conjugate = not (model.has_normal_effects or covariates or data.overdispersed)
    return _summed(data) if is_conjugate else data


def _has_spread_within(data: Design, keys: Reading) -> bool:
    """Whether the estimates under one label may differ by more than their standard errors."""
    if data.se is None or keys.compares_arms or (keys.formula and keys.dispersion is not True):
        return False
    return bool(keys.dispersion) and all(len(f.labels) < data.row_count for f in data.factors)


def _by_formula(rows: Rows, data: Design, model: Model) -> Design:
    """`model` is that of the keys, which a formula of the user's replaces."""
    keys = rows.reading
    formula = keys.parsed_formula if keys.formula else parse_formula(str(model.formula))
    family = keys.likelihood_name if keys.formula else model.family
    model = replace(model, family=family)
    if family == "ordinal":
        outcome, categories = ordinal_outcome(rows, data.outcome)
        data = replace(data, outcome=outcome, categories=categories)
    elif model.likelihood.support == "positive" and not model.likelihood.is_count:
        fault = f"is not above 0, as a {family} outcome must be. Correct it, or change `family`."
        rows.refuse(data.outcome <= 0, str(keys.response), fault)
    data = code_formula(rows, formula, data, model.has_sd and data.se is None and not keys.known_sd)
    data = replace(data, traits={name: rows.means(name, data.group) for name in keys.check_trend})
    if _has_spread_within(data, keys):
        note = (
            "Some labels have several estimates, so the model allows for a spread between those "
            "(sigma). If they are separate studies, give each its own label."
        )
        return replace(data, overdispersed=True, notes=(*data.notes, note))
    if not model.likelihood.is_count or keys.family == "negative_binomial":
        return data
    likelihood = cast(CountLikelihood, model.likelihood)
    found = _with_dispersion(as_one_factor(data), likelihood, keys, rows.place.file)
    return replace(data, overdispersed=found.overdispersed, notes=found.notes)


def _with_dispersion(data: Design, likelihood: CountLikelihood, keys: Reading, file: str) -> Design:
    found = measure_overdispersion(data, likelihood) if keys.dispersion else None
    if found is None and keys.dispersion is True:
        raise UserError(
            f"{file}: `dispersion: true` needs groups with several rows of counts, beyond 0 and 1. "
            "These rows cannot show extra variation, so leave the key out."
        )
    if found is None:
        return data
    usual = "binomial" if likelihood.has_trials else "Poisson"
    seen = f"The rows of a group have {found.ratio:.3g} times the variance of {usual} counts"
    is_allowed_for = keys.dispersion is True or found.is_called_for
    if is_allowed_for:
        ending = ". The model allows for that, so it is not taken for differences between groups."
        if data.group_count > 0.9 * data.row_count:
            ending += (
                " Nearly every group has one row, so this rests on the few repeated labels. If "
                "those are namesakes, give each its own label."
            )
    else:
        ending = ", which is too little to need allowing for."
    return replace(data, overdispersed=is_allowed_for, notes=(*data.notes, seen + ending))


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
            left_out[name] = pd.Categorical.from_codes(labels.codes, pd.Index(labels.texts))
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


def _group_notes(data: Design, keys: Reading) -> tuple[str, ...]:
    def describe(groups: Ints) -> str:
        names = some([data.labels[group] for group in groups[:6]])
        return f"{counted(len(groups), 'group')} ({names})"

    notes = []
    if data.se is not None and len(repeated := np.flatnonzero(np.bincount(data.group) > 1)):
        notes.append(
            f"In {describe(repeated)}, several rows are taken as independent estimates of one "
            "effect. If they are separate studies, give each its own label."
        )
    if len(empty := np.flatnonzero(np.bincount(data.group, data.size) == 0)):
        notes.append(
            f"{keys.size_column} is 0 for {describe(empty)}, so the estimate there is the "
            "population's."
        )
    return tuple(notes)
